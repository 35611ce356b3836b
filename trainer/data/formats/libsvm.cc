#include "trainer/data/formats/libsvm.h"

#include <fmt/core.h>

namespace pt {
namespace {

constexpr std::string_view kFieldPrefix = "field";

std::string_view TakeUncommentedLine(std::string_view& text) {
  const std::string_view line = TakeLine(text);
  size_t mark = line.find('#');
  while (mark != kNotFound && mark > 0 && !IsBlank(line[mark - 1])) mark = line.find('#', mark + 1);
  return Trim(line.substr(0, mark));
}

std::string_view TakeLabel(std::string_view& line) {
  std::string_view rest = line;
  const std::string_view word = TakeWord(rest);
  if (word.find(':') != kNotFound) return word.substr(0, 0);
  line = Trim(rest);
  return word;
}

bool IsFieldNumber(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == kNotFound && (text[0] != '0' || text.size() == 1);
}

}  // namespace

bool LibsvmFormat::Take(std::string_view& text, Record& record) const {
  constexpr std::string_view kQueryPrefix = "qid:";
  std::string_view line = TakeUncommentedLine(text);
  if (line.empty()) return false;
  const std::string_view label = TakeLabel(line);
  const std::string_view query =
      line.starts_with(kQueryPrefix) ? TakeWord(line).substr(kQueryPrefix.size()) : line.substr(0, 0);
  record.cells = {label, query, line};
  const bool has_fields = std::ranges::count(TakeWord(line), ':') > 1;
  record.problem = has_fields ? "the features look like FIELD:INDEX:VALUE, whose format is LIBFFM." : "";
  return true;
}

std::vector<std::string> LibffmFormat::Columns(const std::vector<std::string>& wanted) {
  std::vector<std::string> columns = {"label", "features"};
  for (const std::string& name : wanted) {
    if (name.starts_with(kFieldPrefix) && IsFieldNumber(std::string_view(name).substr(kFieldPrefix.size())) &&
        std::ranges::find(columns, name) == columns.end()) {
      columns.push_back(name);
    }
  }
  return columns;
}

LibffmFormat::LibffmFormat(std::vector<std::string> columns) : Format(std::move(columns)) {
  for (size_t i = 2; i < this->columns().size(); ++i) fields_.push_back(this->columns()[i].substr(kFieldPrefix.size()));
}

bool LibffmFormat::Take(std::string_view& text, Record& record) const {
  std::string_view line = TakeUncommentedLine(text);
  if (line.empty()) return false;
  record.problem.clear();
  record.scratch.Clear();
  char* end = record.scratch.Room(2 * line.size());
  record.cells.assign(1, TakeLabel(line));

  thread_local std::vector<std::pair<std::string_view, std::string_view>> features;
  features.clear();
  while (!line.empty()) {
    const std::string_view word = TakeWord(line);
    const std::string_view field = word.substr(0, word.find(':'));
    if (std::ranges::count(word, ':') != 2 || !IsFieldNumber(field)) {
      record.problem = fmt::format("{} is not FIELD:INDEX:VALUE.", Excerpt(word));
      return true;
    }
    features.emplace_back(field, word.substr(field.size() + 1));
  }
  const auto add_cell = [&](const std::string* only_field) {
    const char* start = end;
    for (const auto& [field, pair] : features) {
      if (only_field != nullptr && field != *only_field) continue;
      end = std::copy(pair.begin(), pair.end(), end);
      *end++ = ' ';
    }
    record.cells.emplace_back(start, end - start);
  };
  add_cell(nullptr);
  for (const std::string& field : fields_) add_cell(&field);
  return true;
}

}  // namespace pt
