#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "trainer/data/bytes.h"

namespace pt {

struct ListSyntax {
  // 0 if a cell without brackets is one item. A space stands for any run of white space.
  char separator = 0;
  // Whether a cell that starts with [ is a list as Python prints it.
  bool brackets = true;
  // Whether commas separate even without brackets.
  bool commas = false;
};

// For numbers. Without a `separator`, white space separates them, and so do commas that are not decimal marks.
inline ListSyntax NumberListSyntax(std::string_view separator, bool decimal_comma) {
  if (!separator.empty()) return {.separator = separator[0]};
  return {.separator = ' ', .commas = !decimal_comma};
}

// Cuts cells into items, and keeps its memory from one to the next.
class ListSplitter {
 public:
  // The padded and trimmed items of a padded and trimmed cell, valid until the next call. None is an empty item.
  std::span<const std::string_view> Split(std::string_view cell, const ListSyntax& syntax);

 private:
  void SplitPlain(std::string_view cell, char separator);
  void SplitPython(std::string_view text, char separator);
  std::string_view TakeString(std::string_view& text);
  void Add(std::string_view item);

  std::vector<std::string_view> items_;
  Bytes strings_;
};

// Throws a BadValue if a list of this length is over the limit.
void CheckListLength(size_t length);

// Reads the commonest list, [ITEM, ITEM], in one sweep. `scan` reads an item and returns what follows, or null. False
// if the cell is anything else.
template <typename Scan>
bool ScanSimpleList(std::string_view cell, Scan scan) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return false;
  const char* at = cell.data() + 1;
  const char* end = &cell.back();
  while (at != end) {
    at = scan(at);
    if (at == end) break;
    if (at == nullptr || *at != ',') return false;
    // As a loop it stays a branch, and the next item need not wait for this byte.
    do {
      ++at;
    } while (*at == ' ');
  }
  return true;
}

}  // namespace pt
