// Slots of floats, labels and buckets.
#include <array>
#include <cmath>

#include "trainer/data/slots/slot_parser.h"

namespace pt {
namespace {

constexpr float kMissingNumber = std::numeric_limits<float>::quiet_NaN();

// ln(1 + max(x, 0)). Most inputs are small counts.
float LogOfCount(float x) {
  static constexpr int kTabulated = 1024;
  static const auto kTable = [] {
    std::array<float, kTabulated> table = {};
    for (int i = 0; i < kTabulated; ++i) table[i] = std::log1p(static_cast<float>(i));
    return table;
  }();
  x = std::max(x, 0.0F);
  const auto whole = static_cast<int>(std::min(x, float{kTabulated - 1}));
  return static_cast<float>(whole) == x ? kTable[whole] : std::log1p(x);
}

void WriteFloats(RowWriter& row) {
  row.rows->Append({reinterpret_cast<const char*>(row.floats.data()), row.floats.size() * sizeof(float)});
}

class FloatsParser : public SlotParser {
 public:
  explicit FloatsParser(const SlotSetup& setup)
      : columns_(setup.columns), pairs_(setup.spec.pairs), decimal_comma_(setup.decimal_comma) {
    const proto::Slot::Floats& config = setup.spec.config->floats();
    size_ = config.size();
    syntax_ = NumberListSyntax(config.separator(), decimal_comma_);
    log1p_ = config.log1p();
    missing_ = config.has_missing() || !IsFitted(setup.spec) ? config.missing() : kMissingNumber;
    absent_ = config.missing();
    if (setup.fitted == nullptr) return;
    for (const auto& value : setup.fitted->values()) {
      means_.push_back(value.mean());
      scales_.push_back(1 / value.deviation());
    }
  }

  void Parse(RowWriter& row) const override {
    row.floats.resize(size_ * columns_.size());
    float* out = row.floats.data();
    for (const int column : columns_) {
      const std::string_view cell = row.Cell(column);
      if (pairs_) {
        ReadPairs(cell, out);
      } else if (size_ == 1 && *cell.data() != '[') {
        *out = ParseNumber(cell, decimal_comma_);
      } else {
        ReadList(cell, row.list, out);
      }
      out += size_;
    }
    const float missing = missing_;
    const size_t count = row.floats.size();
    float* values = row.floats.data();
#pragma omp simd
    for (size_t i = 0; i < count; ++i) values[i] = std::isnan(values[i]) ? missing : values[i];
    if (log1p_) {
      for (float& x : row.floats) x = std::isnan(x) ? x : LogOfCount(x);
    }
    if (!means_.empty()) Standardize(row);
    WriteFloats(row);
  }

 private:
  void Standardize(RowWriter& row) const {
    const float* means = means_.data();
    const float* scales = scales_.data();
    const size_t count = means_.size();
    float* values = row.floats.data();
    int infinite = 0;
#pragma omp simd reduction(| : infinite)
    for (size_t i = 0; i < count; ++i) {
      const float x = (values[i] - means[i]) * scales[i];
      infinite |= std::abs(x) == std::numeric_limits<float>::infinity() ? 1 : 0;
      values[i] = std::isnan(values[i]) ? 0 : x;
    }
    if (infinite == 0) return;
    row.Cell(columns_[(std::find_if(values, values + count, [](float x) { return std::isinf(x); }) - values) / size_]);
    throw BadValue("a number is so far from the training data's that it is too large once standardized.");
  }

  void ReadList(std::string_view cell, ListSplitter& list, float* out) const {
    size_t count = 0;
    const auto scan = [&](const char* at) { return count < size_ ? ScanShortDecimal(at, out[count++]) : nullptr; };
    if (ScanSimpleList(cell, scan) && count == size_) return;
    const auto items = list.Split(cell, syntax_);
    if (items.empty() || (items.size() == 1 && std::isnan(ParseNumber(items[0], decimal_comma_)))) {
      std::fill_n(out, size_, kMissingNumber);
      return;
    }
    if (items.size() != size_)
      throw BadValue("the list has {} numbers, but the slot's size is {}.", items.size(), size_);
    for (const std::string_view item : items) *out++ = ParseNumber(item, decimal_comma_);
  }

  // Such as 12:0.5, as nearly all are. False for anything else.
  bool ReadShortPair(std::string_view word, float* out) const {
    const Digits digits(word.data());
    const auto count = static_cast<size_t>(digits.count());
    if (count == 0 || count + 1 >= word.size() || word[count] != ':' || word[0] == '0') return false;
    const size_t index = digits.Value(static_cast<int>(count));
    return index < size_ && ScanShortDecimal(&word[count + 1], out[index]) == word.data() + word.size();
  }

  // These formats leave out zeros.
  void ReadPairs(std::string_view cell, float* out) const {
    std::fill_n(out, size_, absent_);
    while (!cell.empty()) {
      const std::string_view word = TakeWord(cell);
      if (ReadShortPair(word, out)) continue;
      const auto [name, value] = SplitPair(word);
      const std::optional<Key> index = CanonicalDecimal(name);
      if (!index) throw BadValue("the index {} is not a whole number.", Excerpt(name));
      if (*index >= size_) throw BadValue("the index {} needs a larger size than the slot's {}.", *index, size_);
      out[*index] = ParseNumber(value, false);
    }
  }

  std::vector<int> columns_;
  bool pairs_;
  bool decimal_comma_;
  size_t size_;
  ListSyntax syntax_;
  bool log1p_;
  float missing_;
  float absent_;
  std::vector<float> means_;
  std::vector<float> scales_;
};

class LabelParser : public SlotParser {
 public:
  explicit LabelParser(const SlotSetup& setup)
      : config_(setup.spec.config->label()),
        columns_(setup.columns),
        classes_(config_.classes().begin(), config_.classes().end()),
        syntax_(NumberListSyntax(config_.separator(), setup.decimal_comma)),
        decimal_comma_(setup.decimal_comma),
        binary_(setup.binary) {}

  void Parse(RowWriter& row) const override {
    row.floats.clear();
    for (const int column : columns_) {
      const std::string_view cell = row.Cell(column);
      if (config_.size() == 1 && (!cell.starts_with('[') || !classes_.empty())) {
        row.floats.push_back(Read(cell));
        continue;
      }
      const auto items = row.list.Split(cell, syntax_);
      if (items.size() != config_.size()) {
        throw BadValue("the list has {} labels, but the slot's size is {}.", items.size(), config_.size());
      }
      for (const std::string_view item : items) row.floats.push_back(Read(item));
    }
    WriteFloats(row);
  }

 private:
  float ReadClass(std::string_view text) const {
    const auto found = std::ranges::find(classes_, text);
    if (found == classes_.end())
      throw BadValue("{} is not one of the slot's classes.{}", Excerpt(text), Suggest(text, classes_));
    return static_cast<float>(found - classes_.begin());
  }

  float Read(std::string_view text) const {
    const float value = classes_.empty() ? ParseRequiredNumber(text, decimal_comma_, "label") : ReadClass(text);
    if (!binary_) return value;
    if (value == -1) return 0;
    if (value < 0 || value > 1) throw BadValue("the label {} is neither from 0 to 1 nor -1.", Excerpt(text));
    return value;
  }

  const proto::Slot::Label& config_;
  std::vector<int> columns_;
  std::vector<std::string> classes_;
  ListSyntax syntax_;
  bool decimal_comma_;
  bool binary_;
};

// A column's ids are its ranges from the lowest, and then one for missing numbers. The next column's follow.
class BucketsParser : public SlotParser {
 public:
  explicit BucketsParser(const SlotSetup& setup) : columns_(setup.columns), decimal_comma_(setup.decimal_comma) {
    for (int i = 0; i < std::ssize(columns_); ++i) {
      const auto& boundaries =
          setup.fitted != nullptr ? setup.fitted->values(i).boundaries() : setup.spec.config->buckets().boundaries();
      boundaries_.emplace_back(boundaries.begin(), boundaries.end());
    }
  }

  void Parse(RowWriter& row) const override {
    row.keys.clear();
    row.weights.clear();
    Key first = 0;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::vector<float>& boundaries = boundaries_[i];
      const float x = ParseNumber(row.Cell(columns_[i]), decimal_comma_);
      const size_t range = std::ranges::upper_bound(boundaries, x) - boundaries.begin();
      row.keys.push_back(first + (std::isnan(x) ? boundaries.size() + 1 : range));
      first += boundaries.size() + 2;
    }
    row.WriteIds();
  }

 private:
  std::vector<int> columns_;
  bool decimal_comma_;
  std::vector<std::vector<float>> boundaries_;
};

}  // namespace

std::unique_ptr<SlotParser> MakeFloatsParser(const SlotSetup& setup) { return std::make_unique<FloatsParser>(setup); }

std::unique_ptr<SlotParser> MakeLabelParser(const SlotSetup& setup) { return std::make_unique<LabelParser>(setup); }

std::unique_ptr<SlotParser> MakeBucketsParser(const SlotSetup& setup) {
  if (IsFitted(setup.spec) && setup.fitted == nullptr) return MakeFloatsParser(setup);
  return std::make_unique<BucketsParser>(setup);
}

}  // namespace pt
