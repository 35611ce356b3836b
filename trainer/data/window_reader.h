#pragma once

#include <optional>
#include <span>

#include "trainer/base/chores.h"
#include "trainer/data/files/block_source.h"
#include "trainer/data/row_parser.h"
#include "trainer/data/seen_queries.h"

namespace pt {

// Enough blocks to keep many threads busy, and few enough to stay in the last-level cache. Saved positions in an input
// that is not shuffled count these windows.
inline constexpr size_t kOrderedWindowBytes = size_t{8} << 20;

// One pass over the input as windows of parsed blocks. The config and the input must outlive it.
class WindowReader {
 public:
  // With a seed, windows take their blocks in random order.
  WindowReader(const proto::DataConfig& config, ParseRequest request, const Input& input, size_t window_bytes,
               std::optional<std::uint64_t> shuffle_seed, Lane lane = {});

  // Before the first Next: passes over windows without parsing them. `malformed` is how many records they lost.
  void Skip(Index windows, Index malformed);
  // Parses the next window on the calling thread's team. False at the end. Too many malformed records, or a query
  // whose records lie apart, are a UserError.
  bool Next();
  // Has the team's other threads begin on the next window, if that is safe. This one's blocks hold until Next.
  void ParseAhead();
  // After the last Next: whether the input is one window in every order of its blocks. `blocks` then still has it.
  bool holds_all() const { return windows_ == 1 && !overfull_; }

  const RowLayout& layout() const { return parser_.layout(); }
  bool has_pipe() const { return has_pipe_; }
  bool grouped() const { return parser_.files().group_column >= 0; }
  std::span<const ParsedBlock> blocks() const { return std::span(parsed_).first(count_); }
  // The share of the pass that lies before a given share of this window.
  double Progress(double share) const { return begin_ + share * (end_ - begin_); }
  // Malformed records up to the end of this window.
  Index skipped() const { return skipped_; }
  // The place and the fault of this window's first malformed record, or nothing. It may read the file again.
  // Not after ParseAhead.
  std::string DescribeFirstSkipped() const;

 private:
  void StartParsing(std::vector<ParsedBlock>& into);
  std::string Describe(Index block, size_t malformed) const;
  void CountMalformed();
  void CheckQueries();

  const proto::DataConfig& config_;
  ParseRequest request_;
  RowParser parser_;
  BlockSource source_;
  BlockWindow window_;
  BlockWindow ahead_;
  bool has_read_ahead_ = false;
  bool has_pipe_;
  std::vector<ParsedBlock> parsed_;
  std::vector<ParsedBlock> parsed_ahead_;
  // Of the window that Next gave last.
  Index count_ = 0;
  double begin_ = 0;
  double end_ = 0;
  bool overfull_ = false;
  Index windows_ = 0;
  Index skipped_ = 0;
  SeenQueries queries_;
  // Last, so that they end first.
  Chores parsing_;
};

}  // namespace pt
