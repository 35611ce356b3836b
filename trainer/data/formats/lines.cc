#include "trainer/data/formats/lines.h"

#include <absl/strings/str_replace.h>

#include "trainer/data/limits.h"

namespace pt {
namespace {

// The trimmed line, with the no-break and ideographic spaces of pasted text as plain ones. Valid until the next call.
std::string_view TakeSpacedLine(std::string_view& text) {
  constexpr const char* kNoBreak = "\xC2\xA0";
  constexpr const char* kIdeographic = "\xE3\x80\x80";
  const std::string_view line = TakeLine(text);
  if (line.find(kNoBreak) == kNotFound && line.find(kIdeographic) == kNotFound) return Trim(line);
  thread_local Bytes copy;
  copy.Clear();
  copy.Append(absl::StrReplaceAll({line.data(), line.size()}, {{kNoBreak, " "}, {kIdeographic, " "}}));
  return Trim(copy.view());
}

}  // namespace

bool LineFormat::Take(std::string_view& text, Record& record) const {
  const std::string_view line = TakeSpacedLine(text);
  record.cells = {line, line.substr(0, 0)};
  record.problem.clear();
  return !line.empty();
}

size_t LineFormat::FindStart(std::string_view text, bool last_try) const {
  const size_t start = Format::FindStart(text, last_try);
  return start == kNotFound && last_try && breaks_lines_ && text.size() > kBlockBytes ? text.find_first_of(" \t", 1)
                                                                                      : start;
}

size_t LineFormat::WholeLength(std::string_view text, bool eager) const {
  const size_t length = Format::WholeLength(text, eager);
  return length == 0 && breaks_lines_ && text.size() > kBlockBytes ? text.find_last_of(" \t") + 1 : length;
}

bool FastTextFormat::Take(std::string_view& text, Record& record) const {
  std::string_view line = TakeSpacedLine(text);
  if (line.empty()) return false;
  // Labels may stand anywhere in the line.
  const size_t room = line.size() + 1;
  record.scratch.Clear();
  char* labels = record.scratch.Room(2 * room);
  char* words = labels + room;
  char* labels_end = labels;
  char* words_end = words;
  while (!line.empty()) {
    const std::string_view word = TakeWord(line);
    char*& end = word.starts_with("__label__") ? labels_end : words_end;
    end = std::copy(word.begin(), word.end(), end);
    *end++ = ' ';
  }
  record.cells = {{labels, labels_end}, {words, words_end}};
  record.problem = needs_labels_ && labels == labels_end ? "no word of the line starts with __label__." : "";
  return true;
}

}  // namespace pt
