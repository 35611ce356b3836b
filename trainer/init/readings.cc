#include "trainer/init/readings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <glog/logging.h>

#include <algorithm>
#include <cmath>

#include "trainer/base/error.h"
#include "trainer/data/bytes.h"
#include "trainer/data/scan.h"
#include "trainer/data/slots/values.h"
#include "trainer/init/config_text.h"

namespace pt {
namespace {

using ReadAs = Reading::Kind;

// Whether the last word of "user_id", "User ID" or "userId" is in a list that has a space on each side of each word.
bool EndsInWordOf(const std::string& name, std::string_view words) {
  size_t start = name.size();
  while (start > 0 && absl::ascii_isalpha(name[start - 1])) {
    --start;
    if (start > 0 && absl::ascii_isupper(name[start]) && absl::ascii_islower(name[start - 1])) break;
  }
  return words.find(" " + absl::AsciiStrToLower(name.substr(start)) + " ") != kNotFound;
}

// Whole numbers that name things, and measure nothing.
bool HoldsCodes(const SurveyedColumn& column, const NumberTally& numbers) {
  constexpr std::string_view kWords = " id uid userid itemid key code zip zipcode postcode sku category class type ";
  const bool named = EndsInWordOf(column.name, kWords) || column.name.ends_with("编号") ||
                     absl::EqualsIgnoreCase(column.name, "user") || absl::EqualsIgnoreCase(column.name, "item");
  return numbers.whole && (named || column.profile.has_code);
}

// These would pass for ids, or at their commas for lists, and the model would learn little or the wrong thing.
void RefuseDressedNumbers(const SurveyedColumn& column, const NumberTally& numbers, std::string_view other_way) {
  const ColumnProfile& profile = column.profile;
  if (numbers.Fits() || 20 * profile.dressed_amounts < profile.amounts || 10 * profile.amounts < profile.filled ||
      50 * profile.amounts < 49 * profile.with_digits) {
    return;
  }
  throw UserError(
      "the column {} holds numbers with a currency, a percent sign or marks between thousands: {} Save them as plain "
      "numbers, or {}.",
      Excerpt(column.name), numbers.problem, other_way);
}

// The character between the ids of a list, or 0 if the cells are no lists.
char ListSeparator(const ColumnProfile& profile) {
  if (2 * profile.bracketed > profile.filled && !profile.needs_verbatim) return ' ';
  if (2 * profile.dates > profile.filled) return 0;
  for (size_t i = 0; i < ColumnProfile::kListSeparators.size(); ++i) {
    // Prose has commas too, but seldom in most of its cells.
    const bool terse = profile.words < 2 * profile.filled;
    if (profile.with_separator[i] * (terse ? 10 : 1.25) > profile.filled && (terse || i == 0)) {
      return ColumnProfile::kListSeparators[i];
    }
  }
  return 10 * profile.words_with_digits > 9 * profile.words && 5 * profile.words > 6 * profile.filled ? ' ' : 0;
}

Reading ReadAsIds(const ColumnProfile& profile) {
  const char separator = ListSeparator(profile);
  const bool weighted = separator == ' ' && profile.weighted_words == profile.words;
  const std::string settings =
      fmt::format("{}{}{}", separator != 0 ? fmt::format(" separator: \"{}\"", separator) : "",
                  weighted ? " weighted: true" : "", profile.needs_verbatim ? " verbatim: true" : "");
  const std::string reason = separator != 0 ? "Lists of ids." : "Categories and ids.";
  return {ReadAs::kIds, reason + (profile.needs_verbatim ? " Some look like rounded numbers or broken lists." : ""),
          fmt::format("ids {{{}{}}}", settings, settings.empty() ? "" : " ")};
}

std::optional<Reading> ReadAsText(const ColumnProfile& profile, Index rows) {
  constexpr Index kRowsForWordPairs = 50000;
  // A few names such as "New York" are categories.
  if (!profile.is_utf8 || (profile.distinct.Estimate() <= 100 && 5 * profile.distinct.Estimate() < profile.filled)) {
    return std::nullopt;
  }
  if (2 * profile.dates > profile.filled || (ListSeparator(profile) != 0 && profile.ideographs < 8 * profile.filled)) {
    return std::nullopt;
  }
  if (profile.ideographs >= 4 * profile.filled && profile.bracketed < profile.filled) {
    return Reading{ReadAs::kText, "Text without spaces, as characters and pairs of them.",
                   "text { lowercase: true split_characters: true word_ngrams: 2 }"};
  }
  if (2 * profile.words < 3 * profile.filled || ListSeparator(profile) != 0) return std::nullopt;
  return Reading{ReadAs::kText, "Text, as a bag of words.",
                 fmt::format("text {{ lowercase: true split_punctuation: true {}}}",
                             rows >= kRowsForWordPairs ? "word_ngrams: 2 " : "")};
}

std::vector<Reading> ReadAsNumbers(const Survey& survey, const ColumnProfile& profile, const NumberTally& numbers) {
  constexpr size_t kMostColumnsForRanges = 200;
  const auto count = static_cast<double>(numbers.count);
  const bool ordered = static_cast<double>(numbers.rises) > 0.98 * count || numbers.most - numbers.least < 1.2 * count;
  if (numbers.whole && numbers.missing == 0 && numbers.count >= 20 && ordered && profile.distinct.HardlyRepeats()) {
    return {{.reason = "they count up as row numbers do"}};
  }
  std::vector<Reading> readings = {
      {ReadAs::kJoined, "Numbers. A missing one counts as the mean.", "floats { standardize: true }", "numbers"}};
  if (numbers.values.size() > 2 && numbers.Skewness() > 2 && 5 * numbers.negative < numbers.count) {
    readings = {{ReadAs::kJoined, "Numbers with heavy tails, as logarithms.",
                 "floats { log1p: true standardize: true }", "logarithms"}};
  }
  if (survey.columns.size() > kMostColumnsForRanges) return readings;
  if (numbers.values.size() > 2 || numbers.missing > 0) {
    const Index ranges = std::clamp<Index>(std::llround(std::sqrt(survey.rows) / 8), 4, 64);
    readings.push_back({ReadAs::kIds, "Numbers again, as ranges. Missing ones have a range of their own.",
                        fmt::format("buckets {{ count: {} }}", ranges)});
  }
  const Index distinct = profile.distinct.Estimate();
  if (numbers.whole && !profile.needs_verbatim && distinct > 16 && 10 * distinct < survey.rows_read) {
    readings.push_back({ReadAs::kIds, "Whole numbers that recur, so the exact value may say more than its range.",
                        "ids {}", "exact_"});
  }
  return readings;
}

// The second class is the larger number, or else the rarer name.
Target BinaryOfNames(const DistinctTally& labels, Index missing, bool numbers, bool decimal_comma) {
  std::vector<std::string> names = labels.examples();
  const auto count = [&](const std::string& name) { return labels.CountOf(name); };
  const auto value = [&](const std::string& name) { return ParseNumber(Bytes(name).view(), decimal_comma); };
  std::ranges::sort(names);
  if (numbers ? value(names[1]) < value(names[0]) : count(names[1]) > count(names[0])) std::swap(names[0], names[1]);
  return {.reason = fmt::format("The model gives the probability of {}.", Quoted(names[1])),
          .settings = fmt::format("label {{ classes: [{}, {}] }}", Quoted(names[0]), Quoted(names[1])),
          .mean = static_cast<double>(count(names[1])) / static_cast<double>(count(names[0]) + count(names[1])),
          .missing = missing};
}

Target ManyClasses(const ColumnProfile& profile, const NumberTally& numbers, const DistinctTally& labels) {
  // A slot of ids would take NA for a class. With `below` it refuses all but plain numbers, so those rows are skipped.
  constexpr Index kBelow = 1'000'000'000;
  const bool plain = numbers.Fits() && numbers.whole && profile.amounts == numbers.count && !profile.has_code &&
                     numbers.least >= -1 && numbers.most < kBelow;
  const bool skips = plain && numbers.missing > profile.empty;
  const DistinctTally& named = skips ? labels : profile.distinct;
  const Index classes = profile.items && ListSeparator(profile) != 0 ? profile.items->Estimate() : named.Estimate();
  // The examples show a misspelt value, which would otherwise turn two classes into three unnoticed.
  return {.kind = Target::Kind::kClasses,
          .reason = fmt::format("It names {} classes, with {}. {}", classes,
                                ListField("values such as", named.examples(), /*ranges=*/false),
                                numbers.Fits() ? "If it is a quantity, give init --label_type=number."
                                               : "`infer --top_k=1` prints the likeliest."),
          .settings = skips ? fmt::format("ids {{ below: {} }}", kBelow) : ReadAsIds(profile).settings,
          .classes = classes,
          .missing = skips ? numbers.missing : 0};
}

}  // namespace

std::vector<Reading> ChooseReadings(const Survey& survey, const SurveyedColumn& column) {
  const ColumnProfile& profile = column.profile;
  const NumberTally& numbers = survey.Numbers(column);
  if (column.ignored) return {{.reason = "--ignore names them"}};
  if (column.reference.empty()) return {{.reason = "their names and positions both stand for other columns"}};
  if (profile.distinct.Estimate() + (profile.empty > 0 ? 1 : 0) < 2) return {{.reason = "they never change"}};
  if (numbers.Fits() && numbers.values.size() > 1 && !HoldsCodes(column, numbers)) {
    return ReadAsNumbers(survey, profile, numbers);
  }
  RefuseDressedNumbers(column, numbers, "leave the column out with --ignore");
  if (profile.vector_size > 0 && profile.has_point) {
    return {{ReadAs::kFloats, "Lists of numbers.",
             fmt::format("floats {{ size: {} standardize: true }}", profile.vector_size)}};
  }
  // One stray word must not pass unnoticed, nor "1,200" pass as a list.
  const bool nearly_numbers = numbers.count > 10 * numbers.failures || profile.with_comma.Fits();
  if (!numbers.Fits() && nearly_numbers && !HoldsCodes(column, numbers)) {
    LOG(WARNING) << "The column " << Quoted(column.name) << " is read as ids: " << numbers.problem;
    return {
        {ReadAs::kIds, "Read as ids, but better mended to be numbers: " + numbers.problem, "ids { verbatim: true }"}};
  }
  if (const std::optional<Reading> text = ReadAsText(profile, survey.rows)) return {*text};
  if (ListSeparator(profile) == 0 && profile.filled >= 20 && profile.distinct.HardlyRepeats()) {
    return {{.reason = "hardly any value comes twice"}};
  }
  return {ReadAsIds(profile)};
}

Target ChooseTarget(const Survey& survey, const std::string& label_type) {
  const SurveyedColumn& column = survey.columns[survey.label];
  const ColumnProfile& profile = column.profile;
  const NumberTally& numbers = survey.Numbers(column);
  const Index distinct = profile.distinct.Estimate();
  const std::string name = Excerpt(column.name);
  if ((numbers.Fits() ? std::ssize(numbers.values) : distinct) < 2) {
    throw UserError("the label {} has fewer than two values, so there is nothing to learn.", name);
  }
  if (label_type != "class") RefuseDressedNumbers(column, numbers, "if they name classes give --label_type=class");
  const bool nearly_numbers = numbers.count > 10 * numbers.failures && label_type != "class";
  if (!numbers.Fits() && (label_type == "number" || nearly_numbers)) {
    throw UserError("the label {}: {} If it names classes, give --label_type=class.", name, numbers.problem);
  }

  const bool two_numbers = numbers.Fits() && numbers.values.size() == 2;
  if (label_type != "number" && two_numbers && numbers.most == 1 && (numbers.least == 0 || numbers.least == -1)) {
    return {.reason = "The model gives the probability of 1, true or yes.",
            .settings = "label {}",
            .mean = (numbers.Mean() - numbers.least) / (1 - numbers.least),
            .missing = numbers.missing};
  }
  // Among numbers, NA and the like are missing labels. Among names they may be classes, as None is beside Mild.
  const bool few_numbers = numbers.Fits() && numbers.values.size() <= NumberTally::kMostValues;
  const DistinctTally& labels = few_numbers ? numbers.spellings : profile.distinct;
  if (label_type != "number" && labels.Estimate() == 2) {
    return BinaryOfNames(labels, few_numbers ? numbers.missing : profile.empty, few_numbers,
                         survey.data.decimal_comma());
  }
  const bool few =
      numbers.whole && few_numbers && !EndsInWordOf(column.name, " rating score stars grade quality count age ");
  if (label_type.empty() ? numbers.Fits() && !few && !HoldsCodes(column, numbers) : label_type == "number") {
    return {Target::Kind::kNumber,
            numbers.whole ? "It is taken as a number. If it names classes, give init --label_type=class."
                          : "The model predicts this number.",
            "label {}",
            numbers.Mean(),
            numbers.Deviation(),
            0,
            numbers.missing};
  }
  if (ListSeparator(profile) == 0 && profile.distinct.HardlyRepeats()) {
    throw UserError("hardly any value of the label {} comes twice, so it names no classes to learn.", name);
  }
  return ManyClasses(profile, numbers, labels);
}

}  // namespace pt
