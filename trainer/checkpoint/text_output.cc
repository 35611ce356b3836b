#include "trainer/checkpoint/text_output.h"

#include <array>
#include <charconv>

#include "trainer/base/parallel.h"

namespace pt {

void AppendFloat(float value, std::string& out) {
  std::array<char, 24> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr - digits.data());
}

void LineWriter::Write(Index lines, Index values, absl::FunctionRef<void(Index, std::string&)> append,
                       absl::FunctionRef<void(std::string_view)> write) {
  constexpr Index kFewestValues = 2048;
  const Index count = ThreadsFor(values, kFewestValues);
  pieces_.resize(count);
  ParallelFor(count, [&](Index p) {
    std::string text = std::move(pieces_[p]);  // Neighbours in the vector would share a cache line.
    text.clear();
    for (Index i = lines * p / count; i < lines * (p + 1) / count; ++i) append(i, text);
    pieces_[p] = std::move(text);
  });
  for (const std::string& piece : pieces_) write(piece);
}

}  // namespace pt
