#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>

#include "trainer/data/files/data_file.h"

namespace pt {

// Whole records, and whole queries, from one file: the unit of parsing, of shuffling and of dividing the input.
struct Block {
  std::shared_ptr<const DataFile> file;
  // Blocks of one file are in order of this.
  Index number = 0;
  // A block of a stream comes with its text. A block of a plain file is read by whichever thread parses it.
  bool streamed = false;
  Bytes text;
  Index lines_before = 0;
  // The sizes of its queries, if FILE.query gives them.
  std::span<const std::int32_t> query_sizes;
};

// How many blocks a plain file has.
Index CountBlocks(const DataFile& file);

// The padded text of a block, which lives in the block or in `buffer`.
class BlockText {
 public:
  BlockText(const Block& block, Bytes& buffer);

  std::string_view view() const { return text_; }
  // Where it starts in a plain file.
  std::uint64_t offset() const { return offset_; }

 private:
  std::string_view text_;
  std::uint64_t offset_ = 0;
};

// The number of a block's first line, from 1. In a plain file this reads all that comes before `offset`.
Index FirstLine(const Block& block, std::uint64_t offset);

// Calls `visit` with each record of a block, and returns the size of its text. A malformed record, or a BadValue that
// `visit` throws, becomes a UserError with the file and line.
size_t ForEachRecord(const Block& block, Bytes& buffer, absl::FunctionRef<void(const Record&)> visit);

}  // namespace pt
