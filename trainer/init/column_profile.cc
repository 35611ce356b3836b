#include "trainer/init/column_profile.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <cmath>

#include "trainer/data/slots/utf8.h"
#include "trainer/data/slots/values.h"

namespace pt {
namespace {

bool AllDigits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit); }

// 2016-05-09 or 09/05/2016, and whatever follows.
bool StartsWithDate(std::string_view cell) {
  const auto fits = [&](std::string_view form) {
    return std::ranges::equal(cell.substr(0, form.size()), form, [](char c, char wanted) {
      return wanted == '0' ? absl::ascii_isdigit(c) : c == '-' || c == '/' || c == '.';
    });
  };
  return fits("0000-00-00") || fits("00-00-0000");
}

// Such as "sport:0.5".
bool IsWeightedId(std::string_view word) {
  const size_t colon = word.rfind(':');
  if (colon == kNotFound || colon == 0) return false;
  const std::string_view weight = word.substr(colon + 1);
  const size_t point = weight.find('.');
  return AllDigits(weight.substr(0, point)) && (point == kNotFound || AllDigits(weight.substr(point + 1)));
}

// Such as 1,234,567.8, where the `mark` is the comma.
bool HasThousands(std::string_view text, char mark, char point) {
  const size_t end = std::min(text.find(point), text.size());
  if (end < 5 || end % 4 == 0 || (end < text.size() && !AllDigits(text.substr(end + 1)))) return false;
  for (size_t i = 0; i < end; ++i) {
    if ((end - i) % 4 == 0 ? text[i] != mark : !absl::ascii_isdigit(text[i])) return false;
  }
  return true;
}

}  // namespace

void ColumnProfile::CheckAsAmount(std::string_view cell) {
  if (std::ranges::none_of(cell, absl::ascii_isdigit)) return;
  ++with_digits;
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const size_t size = cell.size();
  for (const std::string_view sign : {"$", "€", "£", "¥", "￥", "₹", "元", "%"}) {
    if (cell.starts_with(sign)) cell = Trim(cell.substr(sign.size()));
    if (cell.ends_with(sign)) cell = Trim(cell.substr(0, cell.size() - sign.size()));
  }
  const bool has_sign = cell.size() < size;
  // Points alone may be those of an IP address.
  const bool grouped =
      HasThousands(cell, ',', '.') || ((has_sign || cell.find(',') != kNotFound) && HasThousands(cell, '.', ','));
  const size_t point = cell.find_first_of(has_sign ? ".," : ".");
  if (!grouped && !(AllDigits(cell.substr(0, point)) && (point == kNotFound || AllDigits(cell.substr(point + 1)))))
    return;
  ++amounts;
  dressed_amounts += has_sign || grouped ? 1 : 0;
}

void DistinctTally::Add(std::string_view text) {
  constexpr size_t kMostCounted = 8192;
  const auto passed_over = [&](Key hash) { return std::countr_zero(hash) < zero_bits_; };
  const Key hash = Hash(text);
  if (passed_over(hash)) return;
  if (counts_[hash]++ == 0 && examples_.size() < 3) examples_.emplace_back(text);
  if (counts_.size() <= kMostCounted) return;
  ++zero_bits_;
  absl::erase_if(counts_, [&](const auto& entry) { return passed_over(entry.first); });
}

bool DistinctTally::HardlyRepeats() const {
  Index cells = 0;
  for (const auto& [hash, count] : counts_) cells += count;
  return 100 * std::ssize(counts_) >= 99 * cells;
}

Index DistinctTally::CountOf(std::string_view text) const {
  const auto found = counts_.find(Hash(text));
  return found == counts_.end() ? 0 : found->second;
}

void NumberTally::Add(std::string_view cell, bool decimal_comma) {
  constexpr Index kMostFailures = 50;
  if (failures >= kMostFailures) return;
  float x = 0;
  try {
    x = ParseNumber(cell, decimal_comma);
  } catch (const BadValue& bad) {
    if (failures++ == 0) problem = bad.what();
    return;
  }
  if (std::isnan(x)) {
    ++missing;
    return;
  }
  if (count++ == 0) first_ = last_ = least = most = x;
  negative += x < 0 ? 1 : 0;
  rises += x >= std::exchange(last_, x) ? 1 : 0;
  whole = whole && x == std::trunc(x);
  least = std::min(least, x);
  most = std::max(most, x);
  if (values.size() <= kMostValues) {
    values.insert(x);
    spellings.Add(cell);
  }
  double power = 1;
  for (double& sum : sums_) sum += power *= double{x} - first_;
}

double NumberTally::Mean() const { return first_ + sums_[0] / static_cast<double>(count); }

double NumberTally::Deviation() const {
  return std::sqrt(std::max(sums_[1] / static_cast<double>(count) - std::pow(Mean() - first_, 2), 0.0));
}

double NumberTally::Skewness() const {
  const double z = (Mean() - first_) / Deviation();
  return sums_[2] / static_cast<double>(count) / std::pow(Deviation(), 3) - 3 * z - z * z * z;
}

void ColumnProfile::CheckAsIds(std::string_view cell, ListSplitter& splitter) {
  if (needs_verbatim) return;
  try {
    for (const std::string_view id : splitter.Split(cell, {.separator = ' '})) {
      if (MayBeFloatId(id)) RestoreId(id);
    }
  } catch (const BadValue&) {
    needs_verbatim = true;
  }
}

void ColumnProfile::CheckAsVector(std::string_view cell, ListSplitter& splitter) {
  if (vector_size < 0) return;
  try {
    const auto items = splitter.Split(cell, {.separator = ' ', .commas = true});
    float last = NAN;
    for (const std::string_view item : items) last = ParseNumber(item, false);
    if (items.size() <= 1 && std::isnan(last)) return;
    const bool fits = vector_size == 0 ? items.size() > 1 || cell[0] == '[' : vector_size == std::ssize(items);
    vector_size = fits ? std::ssize(items) : -1;
  } catch (const BadValue&) {
    vector_size = -1;
  }
}

void ColumnProfile::CountWords(std::string_view cell) {
  for (std::string_view rest = cell; !rest.empty();) {
    const std::string_view word = TakeWord(rest);
    ++words;
    words_with_digits += std::ranges::any_of(word, absl::ascii_isdigit) ? 1 : 0;
    weighted_words += IsWeightedId(word) ? 1 : 0;
  }
  while (!cell.empty()) {
    const char32_t c = TakeCharacter(cell);
    is_utf8 = is_utf8 && c != kNotACharacter;
    // Kana and the CJK ideographs, which are written without spaces.
    ideographs += c >= 0x3040 && c <= 0x9FFF ? 1 : 0;
  }
}

void ColumnProfile::Add(std::string_view cell, ListSplitter& splitter) {
  constexpr size_t kLongestQuantity = 14;
  with_point.Add(cell, false);
  with_comma.Add(cell, true);
  ++(cell.empty() ? empty : filled);
  if (cell.empty()) return;
  distinct.Add(cell);
  if (items) {
    const absl::string_view list(cell.data(), cell.size());
    for (const auto item : absl::StrSplit(list, absl::ByAnyChar("|;, []"))) items->Add({item.data(), item.size()});
  }
  CheckAsIds(cell, splitter);
  CheckAsVector(cell, splitter);
  CheckAsAmount(cell);
  CountWords(cell);
  has_point = has_point || cell.find('.') != kNotFound;
  has_odd_comma = has_odd_comma || (cell.find(',') != kNotFound && cell.find(',') + 4 != cell.size());
  has_code = has_code || (cell.size() > (cell[0] == '0' ? 1 : kLongestQuantity) && AllDigits(cell));
  bracketed += cell[0] == '[' ? 1 : 0;
  dates += StartsWithDate(cell) ? 1 : 0;
  for (size_t i = 0; i < kListSeparators.size(); ++i) {
    with_separator[i] += cell.find(kListSeparators[i]) != kNotFound ? 1 : 0;
  }
}

}  // namespace pt
