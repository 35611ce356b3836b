// Tab-separated text, as `infer` and `export` print it.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>
#include <vector>

#include "trainer/base/text_field.h"
#include "trainer/base/types.h"

namespace pt {

// The shortest decimal that reads back as the same float.
void AppendFloat(float value, std::string& out);

// Formats lines on the calling thread's team where they are enough work, and writes them in order.
class LineWriter {
 public:
  // `append(i, text)` adds line i. `values` is about how many numbers all the lines hold.
  void Write(Index lines, Index values, absl::FunctionRef<void(Index, std::string&)> append,
             absl::FunctionRef<void(std::string_view)> write);

 private:
  std::vector<std::string> pieces_;
};

}  // namespace pt
