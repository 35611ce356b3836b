#pragma once

#include <string>
#include <string_view>

namespace pt {

// With tabs and line breaks written as \t, \n and \r, so that it stays one field.
inline void AppendField(std::string_view text, std::string& out) {
  for (const char c : text) {
    if (c == '\t' || c == '\n' || c == '\r') {
      out += c == '\t' ? "\\t" : c == '\n' ? "\\n" : "\\r";
    } else {
      out += c;
    }
  }
}

}  // namespace pt
