#include "trainer/data/files/block.h"

#include <optional>

#include "trainer/data/limits.h"
#include "trainer/data/slots/values.h"

namespace pt {
namespace {

std::string_view ReadRange(const Descriptor& descriptor, std::uint64_t offset, size_t count, Bytes& buffer) {
  buffer.Clear();
  descriptor.ReadAt(offset, buffer.Extend(count), count);
  return buffer.view();
}

// Where a block of a plain file starts. It is empty if no record is seen to start within its share of the bytes. The
// answer depends on the file alone, so that neighbouring blocks agree without meeting.
std::optional<std::uint64_t> FindBlockStart(const DataFile& file, const Descriptor& descriptor, Index number,
                                            Bytes& buffer) {
  constexpr size_t kFirstLook = size_t{4} << 10;
  const std::uint64_t from = file.header_bytes() + number * kBlockBytes;
  const std::uint64_t size = file.file().size;
  if (number == 0 || from >= size) return std::min(from, size);
  const size_t longest = std::min<std::uint64_t>(2 * kBlockBytes, size - from);
  for (size_t look = kFirstLook;; look *= 4) {
    const bool last_try = look >= longest;
    const size_t start = file.FindStart(ReadRange(descriptor, from, std::min(look, longest), buffer), last_try);
    if (start <= kBlockBytes) return from + start;
    if (last_try) return std::nullopt;
  }
}

}  // namespace

Index CountBlocks(const DataFile& file) {
  return file.empty() ? 0
                      : static_cast<Index>((file.file().size - file.header_bytes() + kBlockBytes - 1) / kBlockBytes);
}

BlockText::BlockText(const Block& block, Bytes& buffer) : text_(block.text.view()) {
  if (block.streamed) return;
  text_ = {};
  const auto descriptor = Descriptor::Open(block.file->file());
  const auto start = FindBlockStart(*block.file, *descriptor, block.number, buffer);
  if (!start) return;
  offset_ = *start;
  for (Index ahead = 1;; ++ahead) {
    if (const auto end = FindBlockStart(*block.file, *descriptor, block.number + ahead, buffer)) {
      text_ = ReadRange(*descriptor, offset_, *end - offset_, buffer);
      return;
    }
    if (ahead * kBlockBytes > kMostRecordBytes) {
      const Index whole = CountNewlines(ReadRange(*descriptor, offset_, kBlockBytes, buffer));
      RefuseLongRecord(block.file->name(), FirstLine(block, offset_) + whole);
    }
  }
}

Index FirstLine(const Block& block, std::uint64_t offset) {
  if (block.streamed) return block.lines_before + 1;
  const auto descriptor = Descriptor::Open(block.file->file());
  Bytes buffer;
  Index line = 1;
  for (std::uint64_t at = 0; at < offset; at += kBlockBytes) {
    line += CountNewlines(ReadRange(*descriptor, at, std::min<std::uint64_t>(kBlockBytes, offset - at), buffer));
  }
  return line;
}

size_t ForEachRecord(const Block& block, Bytes& buffer, absl::FunctionRef<void(const Record&)> visit) {
  const BlockText text(block, buffer);
  Record record;
  for (std::string_view rest = text.view(); !rest.empty();) {
    const std::string_view before(text.view().data(), rest.data());
    if (!block.file->format().Take(rest, record)) continue;
    try {
      if (!record.problem.empty()) throw BadValue("{}", record.problem);
      visit(record);
    } catch (const BadValue& bad) {
      const Index line = FirstLine(block, text.offset()) + CountNewlines(before);
      throw UserError("{}:{}: {}", block.file->name(), line, bad.what());
    }
  }
  return text.view().size();
}

}  // namespace pt
