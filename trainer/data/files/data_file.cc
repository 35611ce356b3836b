#include "trainer/data/files/data_file.h"

#include <filesystem>

#include "trainer/data/files/text_file.h"
#include "trainer/data/formats/column_names.h"
#include "trainer/data/formats/first_line.h"
#include "trainer/data/limits.h"
#include "trainer/data/slots/values.h"

namespace pt {
namespace {

std::string_view SkipLines(std::string_view text, Index count) {
  for (Index i = 0; i < count && !text.empty(); ++i) TakeLine(text);
  return text;
}

bool HasContent(std::string_view text) {
  while (!text.empty()) {
    if (!Trim(TakeLine(text)).empty()) return true;
  }
  return false;
}

// A pipe that `infer` reads may hold one line until that is answered, so no more is awaited than the layout needs.
void ReadHead(const proto::DataConfig& config, bool eager, ByteStream& stream, Bytes& head) {
  while (true) {
    if (eager) {
      stream.Read(head, kBlockBytes);
    } else {
      stream.Fill(head, std::max(kBlockBytes, 2 * head.size()));
    }
    CheckIsText(head.view(), stream.name());
    const bool needs_line = eager || IsTabular(config.format());
    if (stream.ended() ||
        HasContent(SkipLines(needs_line ? WholeLines(head.view()) : head.view(), config.skip_lines()))) {
      return;
    }
    if (head.size() > kMostRecordBytes) RefuseLongRecord(stream.name(), CountNewlines(head.view()) + 1);
  }
}

}  // namespace

void RefuseLongRecord(const std::string& name, Index line) {
  throw UserError(
      "{}:{}: a record, or all those of one query, is longer than the limit of {} MB. Is a quote left open?", name,
      line, kMostRecordBytes >> 20);
}

int FileRequest::Add(const std::string& column, const std::string& reader) {
  const auto place = static_cast<int>(std::ranges::find(columns, column) - columns.begin());
  if (place == std::ssize(columns)) {
    columns.push_back(column);
    readers.push_back(reader);
  }
  return place;
}

DataFile::DataFile(const proto::DataConfig& config, const FileRequest& request, const Input::File& file,
                   ByteStream& stream, Bytes& head)
    : file_(file), name_(stream.name()) {
  ReadHead(config, request.infer && file.pipe, stream, head);
  std::string_view rest = SkipLines(head.view(), config.skip_lines());
  if (!HasContent(rest)) return;
  const FormatOptions options = {.config = config, .wanted = request.columns, .infer = request.infer};
  const size_t unread = rest.size();
  format_ = OpenFormat(options, rest);
  const bool headerless = IsTabular(config.format()) && rest.size() == unread;
  if (const int column = headerless ? FindTextAboveNumbers(options, *format_, rest) : -1; column >= 0) {
    throw UserError(
        "{}:{}: this line seems to be a header or a title, since column {} has text here and numbers below. Pass over "
        "it with data.skip_lines. If it is a record, put a header with the names of data.columns above it.",
        name_, config.skip_lines() + 1, column + 1);
  }
  header_bytes_ = head.size() - rest.size();
  header_lines_ = CountNewlines(head.view().substr(0, header_bytes_));
  head.DropFront(header_bytes_);
  FindPlaces(request, std::max<Index>(header_lines_, config.skip_lines() + 1));
  if (request.query_files) ReadQuerySizes();
  if (request.group_column >= 0 && query_sizes_.empty()) group_place_ = places_[request.group_column];
}

void DataFile::FindPlaces(const FileRequest& request, Index line) {
  for (size_t i = 0; i < request.columns.size(); ++i) {
    const std::string& column = request.columns[i];
    const std::vector<int> found = FindColumns(format_->columns(), column);
    if (found.empty()) {
      throw UserError("{}:{}: there is no column \"{}\", which {} reads.{}", name_, line, column, request.readers[i],
                      format_->ExplainMissing(column));
    }
    if (found.size() > 1) {
      throw UserError("{}:{}: columns {} and {} are both named \"{}\". Rename one, or have {} read it by position.",
                      name_, line, found[0] + 1, found[1] + 1, column, request.readers[i]);
    }
    places_.push_back(found[0]);
  }
}

void DataFile::ReadQuerySizes() {
  std::filesystem::path path = file_.path + ".query";
  const std::filesystem::path packed = file_.path;
  if (!std::filesystem::exists(path) && (packed.extension() == ".gz" || packed.extension() == ".zst")) {
    path = std::filesystem::path(packed).replace_extension(".query");
  }
  if (!std::filesystem::exists(path)) return;
  ForEachLine(path, [&](std::string_view line) {
    const std::optional<Key> size = CanonicalDecimal(line);
    if (!size || *size == 0 || *size > kMostRecordBytes) throw BadValue("{} is not a number of lines.", Excerpt(line));
    query_sizes_.push_back(static_cast<std::int32_t>(*size));
  });
}

// Where the first or last query that is not the first one of `records` starts.
size_t DataFile::FindGroupChange(std::string_view records, bool first) const {
  thread_local Record record;
  std::optional<std::string> group;
  size_t change = kNotFound;
  for (std::string_view rest = records; !rest.empty() && !(first && change != kNotFound);) {
    const size_t start = records.size() - rest.size();
    if (!format_->Take(rest, record) || !record.problem.empty()) continue;
    const std::string_view cell = Trim(record.cells[group_place_]);
    // A record without a query is malformed. Cutting there gets it reported.
    if (group && (cell != *group || cell.empty()) && start > 0) change = start;
    group = cell;
  }
  return change;
}

size_t DataFile::FindStart(std::string_view text, bool last_try) const {
  const size_t start = format_->FindStart(text, last_try);
  if (start == kNotFound || group_place_ < 0) return start;
  text.remove_prefix(start);
  const size_t change = FindGroupChange(text.substr(0, format_->WholeLength(text, false)), true);
  return change == kNotFound ? kNotFound : start + change;
}

size_t DataFile::WholeLength(std::string_view text, bool eager) const {
  const size_t length = format_->WholeLength(text, eager);
  if (group_place_ < 0) return length;
  const size_t change = FindGroupChange(text.substr(0, length), false);
  return change == kNotFound ? 0 : change;
}

}  // namespace pt
