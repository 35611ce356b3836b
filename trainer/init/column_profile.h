// What the cells of one column are like, as the slots' own parsers see them. Memory is bounded.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trainer/base/types.h"
#include "trainer/data/slots/list.h"

namespace pt {

// Counts the texts whose hashes end in some number of zero bits, and raises that number as they become too many.
class DistinctTally {
 public:
  void Add(std::string_view text);
  // Exact up to a few thousand, and then within a few percent.
  Index Estimate() const { return std::ssize(counts_) << zero_bits_; }
  bool HardlyRepeats() const;
  // Meaningful while Estimate is exact.
  Index CountOf(std::string_view text) const;
  // The first three.
  const std::vector<std::string>& examples() const { return examples_; }

 private:
  absl::flat_hash_map<Key, Index> counts_;
  int zero_bits_ = 0;
  std::vector<std::string> examples_;
};

// The cells read as single numbers. It stops looking once many have failed.
struct NumberTally {
  static constexpr size_t kMostValues = 20;

  void Add(std::string_view cell, bool decimal_comma);
  bool Fits() const { return failures == 0; }
  double Mean() const;
  double Deviation() const;
  double Skewness() const;

  Index count = 0;
  Index missing = 0;
  Index negative = 0;
  Index rises = 0;
  Index failures = 0;
  // The parser's message for the first failure.
  std::string problem;
  bool whole = true;
  float least = 0;
  float most = 0;
  // Holds one more than kMostValues if there are more.
  std::set<float> values;
  // How the numbers were written, until `values` was full.
  DistinctTally spellings;

 private:
  float first_ = 0;
  float last_ = 0;
  // The first three powers of the distance from `first_`.
  std::array<double, 3> sums_ = {};
};

struct ColumnProfile {
  static constexpr std::string_view kListSeparators = "|;,";

  // The cell is padded and trimmed.
  void Add(std::string_view cell, ListSplitter& splitter);

  Index empty = 0;
  Index filled = 0;
  DistinctTally distinct;
  // If it is given a value: the items of the cells, taken as lists with any separator.
  std::optional<DistinctTally> items;
  NumberTally with_point;
  NumberTally with_comma;

  // The length that all cells have as lists of numbers: 0 before the first, and -1 if there is none.
  Index vector_size = 0;
  bool has_point = false;
  // Whether some comma is not followed by three digits, as one between thousands would be.
  bool has_odd_comma = false;
  // Whether some cell is digits that no quantity is written as: with a leading zero, or very many.
  bool has_code = false;
  bool needs_verbatim = false;
  bool is_utf8 = true;

  // Cells of each form.
  Index bracketed = 0;
  Index dates = 0;
  Index with_digits = 0;
  // Numbers, and those of them that have a currency, a percent sign or marks between thousands.
  Index amounts = 0;
  Index dressed_amounts = 0;
  std::array<Index, kListSeparators.size()> with_separator = {};
  // Over all cells.
  Index words = 0;
  Index words_with_digits = 0;
  Index weighted_words = 0;
  Index ideographs = 0;

 private:
  void CheckAsIds(std::string_view cell, ListSplitter& splitter);
  void CheckAsVector(std::string_view cell, ListSplitter& splitter);
  void CheckAsAmount(std::string_view cell);
  void CountWords(std::string_view cell);
};

}  // namespace pt
