// Ids and numbers from padded text.
#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include "trainer/base/error.h"
#include "trainer/base/hash.h"
#include "trainer/data/bytes.h"
#include "trainer/data/scan.h"

namespace pt {

// A cell that cannot be read. Whoever catches it adds the file, line, column and slot.
class BadValue : public UserError {
 public:
  using UserError::UserError;
};

// The decimal digits at the start of eight bytes, read without a branch.
class Digits {
 public:
  explicit Digits(const char* text) : bytes_(LoadUnaligned<std::uint64_t>(text) ^ 0x3030303030303030) {
    static_assert(std::endian::native == std::endian::little);
  }

  int count() const { return std::countr_zero(others()) / 8; }
  // Where the digits end that follow a point after the first ones.
  int end_of_fraction() const { return std::countr_zero(others() & (others() - 1)) / 8; }

  // Of the first `count` digits, from 1 to 8. Each product joins neighbours: to pairs, to fours, to all eight.
  std::uint32_t Value(int count) const {
    std::uint64_t value = bytes_ << (-8 * count & 63);
    value = (value * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
    value = (value * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
    return value * (1 + (std::uint64_t{10000} << 32)) >> 32;
  }

  // Closes the gap that the byte at `place` leaves.
  void Remove(int place) {
    const std::uint64_t before = (std::uint64_t{1} << 8 * place) - 1;
    bytes_ = (bytes_ & before) | (bytes_ >> 8 & ~before);
  }

 private:
  // The top bit of each byte that is no digit.
  std::uint64_t others() const { return ((bytes_ + 0x7676767676767676) | bytes_) & 0x8080808080808080; }

  std::uint64_t bytes_;
};

bool ReadLongDecimal(std::string_view text, Key& value);

// Reads digits without a sign or leading zeros that fit in 64 bits. False for any other text.
PT_INLINED inline bool ReadCanonicalDecimal(std::string_view text, Key& value) {
  const auto size = static_cast<int>(std::min<size_t>(text.size(), 8));
  const Digits digits(text.data());
  // One test for both: in hexadecimal ids a leading zero alone would be a branch that cannot be predicted.
  const int leading_zero = static_cast<int>(*text.data() == '0') & static_cast<int>(size > 1);
  if (digits.count() < size + 9 * leading_zero || size == 0) return false;
  if (text.size() > 8) return ReadLongDecimal(text, value);
  value = digits.Value(size);
  return true;
}

inline std::optional<Key> CanonicalDecimal(std::string_view text) {
  Key value = 0;
  return ReadCanonicalDecimal(text, value) ? std::optional(value) : std::nullopt;
}

// A canonical decimal is its own key. Any other text's key is its hash.
inline Key KeyOf(std::string_view id) {
  Key value = 0;
  return ReadCanonicalDecimal(id, value) ? value : Hash(id);
}

// pandas writes a column of ids that has gaps as 7.0, and a spreadsheet writes a long id as 1.23457E+17, and Java
// as 1.23457E17.
inline bool MayBeFloatId(std::string_view id) {
  return id.size() > 2 && (id[1] == '.' || id[1] == ',' || id[id.size() - 2] == '.');
}

// The id that was written as a float, or else the text itself. A BadValue if digits may have been lost.
std::string_view RestoreId(std::string_view id);

inline std::string_view IdAsMeant(std::string_view id) { return MayBeFloatId(id) ? RestoreId(id) : id; }

// Reads a number such as 12 or -0.375 from at most eight bytes after the sign; with so few digits one division rounds
// correctly. Returns where it stopped, which may be inside a longer number, or null if there is none.
PT_INLINED inline const char* ScanShortDecimal(const char* text, float& value) {
  static constexpr float kPowers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
  float sign = 1;
  if (*text == '-') [[unlikely]] {
    sign = -1;
    ++text;
  }
  Digits digits(text);
  const int whole = digits.count();
  if (whole == 0) return nullptr;
  if (whole == 8 || text[whole] != '.') {
    value = sign * static_cast<float>(digits.Value(whole));
    return text + whole;
  }
  const int count = digits.end_of_fraction() - 1;
  digits.Remove(whole);
  value = sign * static_cast<float>(digits.Value(count)) / kPowers[count - whole];
  return text + count + 1;
}

float ParseAnyNumber(std::string_view text, bool decimal_comma);

// A finite number, with true and false as 1 and 0, or NaN if the text stands for a missing one. Otherwise a BadValue.
PT_INLINED inline float ParseNumber(std::string_view text, bool decimal_comma) {
  // Counts and empty cells alternate at random, so they share one path.
  const Digits digits(text.data());
  if (static_cast<size_t>(digits.count()) >= text.size()) {
    static constexpr float kAddend[] = {0, std::numeric_limits<float>::quiet_NaN()};
    return static_cast<float>(digits.Value(static_cast<int>(text.size()))) + kAddend[text.empty() ? 1 : 0];
  }
  float value = 0;
  if (!decimal_comma && ScanShortDecimal(text.data(), value) == text.data() + text.size()) return value;
  return ParseAnyNumber(text, decimal_comma);
}

// The same for a number that may not be missing. `what` names it in the message.
float ParseRequiredNumber(std::string_view text, bool decimal_comma, std::string_view what);

}  // namespace pt
