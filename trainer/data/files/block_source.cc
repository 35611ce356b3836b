#include "trainer/data/files/block_source.h"

#include "trainer/data/limits.h"
#include "trainer/data/shuffle.h"

namespace pt {
namespace {

// Null if the file must be read in order.
std::shared_ptr<const DataFile> OpenPlain(const proto::DataConfig& config, const FileRequest& request,
                                          const Input::File& file) {
  if (file.pipe) return nullptr;
  ByteStream stream(file);
  Bytes head;
  // A compressed file is opened here too, so that a fault in its header shows before any work is done.
  auto opened = std::make_shared<DataFile>(config, request, file, stream, head);
  return stream.compressed() || !opened->query_sizes().empty() ? nullptr : opened;
}

}  // namespace

BlockSource::BlockSource(const proto::DataConfig& config, const FileRequest& request, const Input& input,
                         size_t window_bytes, std::optional<std::uint64_t> seed, Lane lane)
    : config_(config), request_(request), seed_(seed), window_bytes_(window_bytes), lane_(lane) {
  std::optional<size_t> plain_part;
  std::uint64_t plain_bytes = 0;
  for (const Input::File& file : input.files()) {
    auto plain = OpenPlain(config, request, file);
    if (!plain) {
      parts_.push_back({.stream = &file});
      total_bytes_ += file.size;
      continue;
    }
    if (CountBlocks(*plain) == 0) continue;
    if (!plain_part || !seed) {
      plain_part = parts_.size();
      parts_.emplace_back();
    }
    Part& part = parts_[*plain_part];
    part.block_ends.push_back((part.files.empty() ? 0 : part.block_ends.back()) + CountBlocks(*plain));
    plain_bytes += file.size - plain->header_bytes();
    part.files.push_back(std::move(plain));
  }
  total_bytes_ += plain_bytes;
  if (lane.count > 1) DivideStreams();
  if (!seed) return;
  Shuffle(std::span(parts_), *seed);
  // Windows of equal size: a small last one would be poorly mixed.
  if (plain_part && parts_.size() == 1) {
    plain_bytes = (plain_bytes + lane.count - 1) / lane.count;
    const std::uint64_t windows = (plain_bytes + window_bytes - 1) / window_bytes;
    window_bytes_ = (plain_bytes + windows - 1) / windows;
  }
}

// A stream must be unpacked from its start, so each goes whole to the lane with the least so far, largest first. Only
// when there are fewer streams than lanes do several lanes unpack one, and take its blocks in turn.
void BlockSource::DivideStreams() {
  std::vector<Part*> streams;
  for (Part& part : parts_) {
    if (part.stream != nullptr) streams.push_back(&part);
  }
  std::ranges::stable_sort(streams, std::greater(), [](const Part* part) { return part->stream->size; });
  const auto count = static_cast<int>(streams.size());
  std::vector<std::uint64_t> loads(lane_.count);
  for (int i = 0; i < count; ++i) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += streams[i]->stream->size + 1;
    if (count < lane_.count && lane_.number % count == i) {
      streams[i]->lane = {lane_.number / count, (lane_.count - i + count - 1) / count};
    } else if (count < lane_.count || lightest - loads.begin() != lane_.number) {
      total_bytes_ -= std::exchange(streams[i]->stream, nullptr)->size;
    }
  }
  std::erase_if(parts_, [](const Part& part) { return part.stream == nullptr && part.files.empty(); });
}

size_t BlockSource::NextPlainBlock(const Part& part, Block& block) {
  const Index count = part.block_ends.back();
  const Index place = seed_ ? Permute(blocks_taken_, count, *seed_) : blocks_taken_;
  const Index file = std::ranges::upper_bound(part.block_ends, place) - part.block_ends.begin();
  block.file = part.files[file];
  block.number = place - (file == 0 ? 0 : part.block_ends[file - 1]);
  block.streamed = false;
  block.query_sizes = {};
  if (++blocks_taken_ == count) {
    blocks_taken_ = 0;
    ++part_;
  }
  const size_t bytes = std::min<std::uint64_t>(
      kBlockBytes, block.file->file().size - block.file->header_bytes() - block.number * kBlockBytes);
  done_bytes_ += bytes;
  return bytes;
}

size_t BlockSource::NextStreamBlock(const Part& part, Block& block, bool wait) {
  if (!stream_) {
    if (!wait && request_.infer && part.stream->pipe) return 0;
    stream_.emplace(config_, request_, *part.stream);
  }
  if (stream_->Next(block, wait)) return block.text.size();
  if (stream_->ended()) {
    stream_.reset();
    done_bytes_ += part.stream->size;
    ++part_;
  }
  return 0;
}

double BlockSource::Progress() const {
  if (total_bytes_ == 0) return 0;
  const std::uint64_t in_stream = stream_ ? std::min(stream_->consumed(), parts_[part_].stream->size) : 0;
  return static_cast<double>(done_bytes_ + in_stream) / static_cast<double>(total_bytes_);
}

bool BlockSource::Next(BlockWindow& window) {
  window.begin = Progress();
  window.count = 0;
  size_t bytes = 0;
  while (bytes < window_bytes_ && part_ < parts_.size()) {
    if (window.count == std::ssize(window.blocks)) window.blocks.emplace_back();
    const size_t before = part_;
    Block& block = window.blocks[window.count];
    const Part& part = parts_[part_];
    const size_t added =
        part.stream != nullptr ? NextStreamBlock(part, block, bytes == 0) : NextPlainBlock(part, block);
    if (added == 0 && part_ == before) break;
    if (added == 0) continue;
    const bool taken = part.stream != nullptr ? block.number % part.lane.count == part.lane.number
                                              : plain_blocks_dealt_++ % lane_.count == lane_.number;
    if (!taken) continue;
    bytes += added;
    ++window.count;
  }
  window.end = Progress();
  window.overfull = bytes > window_bytes_;
  // In input order, so that an input of one window is shuffled alike however it is split into files or compressed.
  std::ranges::sort(std::span(window.blocks).first(window.count), {},
                    [](const Block& block) { return std::pair(&block.file->file(), block.number); });
  return window.count > 0;
}

}  // namespace pt
