#pragma once

#include <absl/functional/function_ref.h>

#include "trainer/checkpoint/row_index.h"
#include "trainer/checkpoint/safetensors.h"
#include "trainer/params/parameter_store.h"

namespace pt {

// A saved table, read where it lies. It takes no memory for its rows, and checks just the blocks that it reads.
class MappedTable {
 public:
  // `files` leave checking to their reader, and are in the order of the rows. `weights` are numbers in `spec`, and a
  // vocabulary is a table with none. The model of the files must outlive this.
  MappedTable(std::span<const TensorFile> files, const std::string& table, const ModelSpec& spec = {},
              std::vector<int> weights = {});

  Index rows() const { return rows_; }
  // Find needs this.
  bool has_index() const { return std::ssize(index_) == layout_.slots(); }

  // Sets each key's row, or -1. Copies those rows, or zeros, into `values`, which has a matrix for each of the spec's
  // weights. Any number of threads may call it, and the caller must see whether the files were written to.
  void Find(std::span<const Key> keys, std::span<std::int32_t> rows, std::span<const Matrix> values = {}) const;

  void ExpectMuchUse() const {
    for (const Shard& shard : shards_) shard.file->ExpectMuchUse();
  }
  // Visits all the rows in order, at most `most_rows` at a time.
  void ForEachChunk(Index most_rows, absl::FunctionRef<void(const RowChunk&)> visit) const;

 private:
  struct Shard {
    Index first = 0;
    const CheckedFile* file = nullptr;
    RowChunk chunk;

    // Rows are numbered through the whole table.
    Key KeyOf(Index row) const { return *file->Check(&chunk.keys[row - first]); }
  };

  const Shard& ShardOf(Index row) const;
  // The key's row, or -1.
  Index Search(Key key) const;
  // Also notes each row's shard.
  void FindRows(std::span<const Key> keys, std::int32_t* rows, const Shard** shards) const;
  static void CopyRows(size_t weight, const std::int32_t* rows, const Shard* const* shards, Matrix out);
  void ThrowIfWrittenTo() const;

  std::vector<int> weights_;
  std::vector<Shard> shards_;
  Index rows_ = 0;
  RowIndexLayout layout_{0};
  const CheckedFile* index_file_ = nullptr;
  std::span<const std::uint32_t> index_;
};

}  // namespace pt
