#include "trainer/data/row_parser.h"

#include "trainer/base/text_field.h"
#include "trainer/data/limits.h"

namespace pt {
namespace {

class ExampleWeightParser : public SlotParser {
 public:
  ExampleWeightParser(int column, bool decimal_comma) : column_(column), decimal_comma_(decimal_comma) {}

  void Parse(RowWriter& row) const override {
    const std::string_view cell = row.Cell(column_);
    const float weight = ParseRequiredNumber(cell, decimal_comma_, "weight");
    if (weight < 0) throw BadValue("the weight {} is negative.", Excerpt(cell));
    StoreUnaligned(row.rows->Extend(sizeof(float)), weight);
  }

 private:
  int column_;
  bool decimal_comma_;
};

// Writes the keys of a line of TEXT, without a count.
class WordsParser : public SlotParser {
 public:
  explicit WordsParser(int column) : column_(column) {}

  void Parse(RowWriter& row) const override {
    std::string_view line = row.Cell(column_);
    char* start = row.rows->Room((line.size() / 2 + 1) * sizeof(Key));
    char* end = start;
    while (!line.empty()) end = StoreUnaligned(end, row.NamedKey(TakeWord(line)));
    CheckListLength((end - start) / sizeof(Key));
    row.rows->Resize(row.rows->size() + (end - start));
  }

 private:
  int column_;
};

const proto::FittedTransforms::Slot* FindTransform(const proto::FittedTransforms& transforms, const SlotSpec& spec) {
  const int values = static_cast<int>(spec.width > 0 ? spec.width : std::ssize(spec.columns));
  for (const auto& slot : transforms.slots()) {
    if (slot.name() == spec.name && slot.values_size() == values) return &slot;
  }
  throw UserError("slot \"{}\": the model holds no fitted transform for {} values of it.", spec.name, values);
}

}  // namespace

RowParser::RowParser(const proto::DataConfig& config, const ParseRequest& request)
    : config_(config), specs_(MakeSlotSpecs(config)) {
  files_.infer = request.examples == ParseRequest::Examples::kAnswers;
  layout_.slot_count = std::ssize(specs_);
  layout_.weighted = config.has_weight_column() && !files_.infer;
  if (layout_.weighted) {
    const std::string reader = "data.weight_column";
    const int column = files_.Add(config.weight_column(), reader);
    steps_.push_back(
        {.reader = reader, .parser = std::make_unique<ExampleWeightParser>(column, config.decimal_comma())});
  }
  const std::vector<bool> slots = WithInputs(specs_, request.slots);
  if (IsSequential(config.format())) {
    AddSequence(slots, request);
  } else {
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      if (slots[slot]) AddSlot(slot, request);
    }
  }
  if (!files_.infer) AddGroups(request);
  for (const std::string& column : request.keep) kept_columns_.push_back(files_.Add(column, "--keep"));
}

void RowParser::AddSlot(int slot, const ParseRequest& request) {
  const SlotSpec& spec = specs_[slot];
  const proto::Slot& kind = *spec.config;
  Step& step = steps_.emplace_back(Step{.slot = slot,
                                        .reader = fmt::format("slot \"{}\"", spec.name),
                                        .named = !request.named_slots.empty() && request.named_slots[slot]});
  SlotSetup setup = {.spec = spec,
                     .decimal_comma = config_.decimal_comma(),
                     .binary = std::ranges::count(request.binary_labels, slot) > 0};
  for (const std::string& column : spec.columns) setup.columns.push_back(files_.Add(column, step.reader));
  if (kind.ids().has_weight_column()) setup.columns.push_back(files_.Add(kind.ids().weight_column(), step.reader));
  if (IsFitted(spec) && request.transforms != nullptr) setup.fitted = FindTransform(*request.transforms, spec);

  if (kind.has_ids()) step.parser = MakeIdsParser(setup);
  if (kind.has_floats() && !spec.sequence) step.parser = MakeFloatsParser(setup);
  if (spec.sequence) step.parser = MakeSequenceParser(setup);
  if (kind.has_label()) step.parser = MakeLabelParser(setup);
  if (kind.has_buckets()) step.parser = MakeBucketsParser(setup);
  if (kind.has_cross()) step.parser = MakeCrossParser(spec, specs_);
  if (kind.has_text()) step.parser = MakeTextParser(setup);
  const bool unfitted_buckets = kind.has_buckets() && IsFitted(spec) && setup.fitted == nullptr;
  layout_.fields.push_back({.slot = slot,
                            .width = unfitted_buckets ? std::ssize(spec.columns) : spec.width,
                            .weighted = spec.weighted,
                            .sequence = spec.sequence});
}

void RowParser::AddSequence(const std::vector<bool>& slots, const ParseRequest& request) {
  const bool sessions = config_.format() == proto::DataConfig::SESSIONS;
  const int line = files_.Add(FixedColumns(config_, {})[0], "the format");
  steps_.push_back(
      {.named = !request.named_slots.empty(),
       .parser = sessions ? MakeSessionParser(line, config_.separator()) : std::make_unique<WordsParser>(line)});
  for (int slot = 0; slot < std::ssize(slots); ++slot) {
    if (!slots[slot]) continue;
    RowLayout::Field& field =
        layout_.fields.emplace_back(RowLayout::Field{.slot = slot, .part = RowLayout::Part::kContext});
    if (request.examples == ParseRequest::Examples::kRecords) continue;
    field.max_length =
        static_cast<std::int32_t>(std::min<size_t>(specs_[slot].config->ids().max_length(), kMostListItems));
    if (!ReadsFocus(specs_[slot])) continue;
    if (!files_.infer) field.part = RowLayout::Part::kFocus;
    if (files_.infer && sessions) field.part = RowLayout::Part::kNothing;
  }
}

void RowParser::AddGroups(const ParseRequest& request) {
  if (config_.has_group_column()) {
    files_.group_column = files_.Add(config_.group_column(), "data.group_column");
  } else if (request.needs_groups && config_.format() == proto::DataConfig::LIBSVM) {
    files_.group_column = files_.Add("qid", "the model");
    files_.query_files = true;
  } else if (request.needs_groups) {
    throw ConfigError("data", "the model needs queries: name the column that tells them apart in data.group_column.");
  }
}

void RowParser::Parse(RowWriter& row, ParsedBlock& block) const {
  row.rows = &block.rows;
  row.slot_starts.resize(specs_.size());
  for (const Step& step : steps_) {
    row.slot_starts[step.slot] = block.rows.size();
    row.names = step.named ? &block.names : nullptr;
    try {
      step.parser->Parse(row);
    } catch (const BadValue& bad) {
      if (step.reader.empty()) throw;
      if (row.column < 0 || !IsTabular(config_.format())) throw BadValue("{}: {}", step.reader, bad.what());
      throw BadValue("column {} ({}): {}", row.column + 1, step.reader, bad.what());
    }
  }
}

std::string RowParser::Keep(RowWriter& row) const {
  std::string kept;
  for (const int column : kept_columns_) {
    AppendField(row.Cell(column), kept);
    kept += '\t';
  }
  return kept;
}

}  // namespace pt
