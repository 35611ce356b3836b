// Slots that are sequences of floats. In a row they are a 32-bit count of steps, and then the floats.
#include "trainer/data/slots/slot_parser.h"

namespace pt {
namespace {

void WriteSteps(RowWriter& row, size_t width) {
  StoreUnaligned(row.rows->Extend(sizeof(std::int32_t)), static_cast<std::int32_t>(row.floats.size() / width));
  row.rows->Append({reinterpret_cast<const char*>(row.floats.data()), row.floats.size() * sizeof(float)});
}

class FloatStepsParser : public SlotParser {
 public:
  explicit FloatStepsParser(const SlotSetup& setup)
      : column_(setup.columns[0]),
        width_(setup.spec.width),
        decimal_comma_(setup.decimal_comma),
        syntax_(NumberListSyntax(setup.spec.config->floats().separator(), setup.decimal_comma)) {}

  void Parse(RowWriter& row) const override {
    row.floats.clear();
    for (const std::string_view item : row.list.Split(row.Cell(column_), syntax_)) {
      row.floats.push_back(ParseRequiredNumber(item, decimal_comma_, "number"));
    }
    if (row.floats.size() % width_ != 0) {
      throw BadValue("the list has {} numbers, which are not whole steps of {}.", row.floats.size(), width_);
    }
    WriteSteps(row, width_);
  }

 private:
  int column_;
  size_t width_;
  bool decimal_comma_;
  ListSyntax syntax_;
};

class WindowsParser : public SlotParser {
 public:
  explicit WindowsParser(const SlotSpec& spec) : of_(spec.inputs[0]), config_(spec.config->windows()) {}

  void Parse(RowWriter& row) const override {
    const auto steps = LoadUnaligned<std::uint32_t>(row.rows->data() + row.slot_starts[of_]);
    row.floats.assign(steps / config_.size(), static_cast<float>(config_.size()));
    if (const std::uint32_t rest = steps % config_.size(); rest > 0) {
      row.floats.insert(config_.from_end() ? row.floats.begin() : row.floats.end(), static_cast<float>(rest));
    }
    WriteSteps(row, 1);
  }

 private:
  int of_;
  const proto::Slot::Windows& config_;
};

}  // namespace

std::unique_ptr<SlotParser> MakeSequenceParser(const SlotSetup& setup) {
  if (setup.spec.config->has_windows()) return std::make_unique<WindowsParser>(setup.spec);
  return std::make_unique<FloatStepsParser>(setup);
}

}  // namespace pt
