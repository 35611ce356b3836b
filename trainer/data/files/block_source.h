#pragma once

#include <optional>
#include <vector>

#include "trainer/data/files/stream_blocks.h"
#include "trainer/data/share.h"

namespace pt {

// The blocks that are parsed and shuffled together. Entries past `count` keep their memory for later.
struct BlockWindow {
  std::vector<Block> blocks;
  Index count = 0;
  // The share of the input's bytes before and after it.
  double begin = 0;
  double end = 0;
  // Whether it has more than the size asked for.
  bool overfull = false;
};

// Deals one pass over the input into windows. They depend on the input, the size, the seed and the lane alone.
class BlockSource {
 public:
  // With a seed, the blocks of all plain files are permuted together, and streams take their turns in random order.
  BlockSource(const proto::DataConfig& config, const FileRequest& request, const Input& input, size_t window_bytes,
              std::optional<std::uint64_t> seed, Lane lane = {});

  // False at the end.
  bool Next(BlockWindow& window);

 private:
  // One stream, or the blocks of some plain files.
  struct Part {
    const Input::File* stream = nullptr;
    // Which of the stream's blocks are taken.
    Lane lane;
    std::vector<std::shared_ptr<const DataFile>> files;
    // Running totals of the files' blocks.
    std::vector<Index> block_ends;
  };

  void DivideStreams();
  // Each returns the bytes of text that it put in the block, or 0 if it had none.
  size_t NextPlainBlock(const Part& part, Block& block);
  size_t NextStreamBlock(const Part& part, Block& block, bool wait);
  double Progress() const;

  const proto::DataConfig& config_;
  const FileRequest& request_;
  std::optional<std::uint64_t> seed_;
  size_t window_bytes_;
  Lane lane_;
  Index plain_blocks_dealt_ = 0;
  std::vector<Part> parts_;
  size_t part_ = 0;
  Index blocks_taken_ = 0;
  std::optional<StreamBlocks> stream_;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t done_bytes_ = 0;
};

}  // namespace pt
