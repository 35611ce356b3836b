#include "trainer/data/formats/slot_text.h"

#include "trainer/data/slots/values.h"

namespace pt {

bool MultiSlotFormat::Take(std::string_view& text, Record& record) const {
  std::string_view line = Trim(TakeLine(text));
  if (line.empty()) return false;
  record.problem.clear();
  record.cells.clear();
  for (const std::string& column : columns()) {
    const std::string_view word = TakeWord(line);
    const std::optional<Key> count = CanonicalDecimal(word);
    if (!count) {
      record.problem = word.empty() ? fmt::format("the line ends before the slot \"{}\".", column)
                                    : fmt::format("{} is not the count of the slot \"{}\".", Excerpt(word), column);
      return true;
    }
    const char* start = line.data();
    for (Key i = 0; i < *count; ++i) {
      if (!TakeWord(line).empty()) continue;
      record.problem = fmt::format("the slot \"{}\" counts {} values, and the line ends after {}.", column, *count, i);
      return true;
    }
    record.cells.emplace_back(start, line.data() - start);
  }
  if (!line.empty()) {
    record.problem = fmt::format(
        "{} follows the last of the {} slots. If lines start with an instance id, name it first in data.columns.",
        Excerpt(line), columns().size());
  }
  return true;
}

FeasignFormat::FeasignFormat(std::vector<std::string> columns, bool slot_first, std::string_view head)
    : Format(std::move(columns)), slot_first_(slot_first) {
  for (const std::string& column : this->columns()) places_.emplace(column, places_.size());
  const std::string_view start = head;
  bool readable = false;
  for (Record record; !head.empty();) {
    if (!FeasignFormat::Take(head, record) || !record.problem.empty()) continue;
    if (!std::ranges::all_of(record.cells, &std::string_view::empty)) return;
    readable = true;
  }
  if (!readable) return;
  throw UserError("the data starts with {}, and names none of the config's slots. Is its format {}?", Excerpt(start),
                  slot_first ? "FEASIGN_SLOT" : "SLOT_FEASIGN");
}

bool FeasignFormat::Take(std::string_view& text, Record& record) const {
  std::string_view line = Trim(TakeLine(text));
  if (line.empty()) return false;
  record.problem.clear();
  record.scratch.Clear();
  char* room = record.scratch.Room(line.size());

  // A counting sort by column, which keeps each column's values in order.
  thread_local std::vector<std::pair<int, std::string_view>> values;
  thread_local std::vector<size_t> ends;
  values.clear();
  ends.assign(columns().size(), 0);
  while (!line.empty()) {
    const std::string_view word = TakeWord(line);
    const size_t colon = slot_first_ ? word.find(':') : word.rfind(':');
    if (colon == kNotFound || colon == 0 || colon + 1 == word.size()) {
      record.problem = fmt::format("{} is not {}.", Excerpt(word), slot_first_ ? "SLOT:VALUE" : "VALUE:SLOT");
      return true;
    }
    std::string_view slot = word.substr(0, colon);
    std::string_view value = word.substr(colon + 1);
    if (!slot_first_) std::swap(slot, value);
    const auto found = places_.find(absl::string_view(slot.data(), slot.size()));
    if (found == places_.end()) continue;
    values.emplace_back(found->second, value);
    ends[found->second] += value.size() + 1;
  }
  record.cells.clear();
  size_t used = 0;
  for (size_t& end : ends) {
    record.cells.emplace_back(room + used, end);
    used += std::exchange(end, used);
  }
  for (const auto& [column, value] : values) {
    *std::copy(value.begin(), value.end(), room + ends[column]) = ' ';
    ends[column] += value.size() + 1;
  }
  return true;
}

bool SimpleFormat::Take(std::string_view& text, Record& record) const {
  std::string_view line = Trim(TakeLine(text));
  const std::string_view label = TakeWord(line);
  record.cells = {label, line};
  record.problem.clear();
  return !label.empty();
}

}  // namespace pt
