#include "trainer/model/builder.h"

#include <algorithm>
#include <cmath>

namespace pt {
namespace {

std::string_view KindName(SlotInfo::Kind kind) {
  return kind == SlotInfo::Kind::kIds ? "ids" : kind == SlotInfo::Kind::kFloats ? "floats" : "labels";
}

template <typename Items>
int PlaceOfName(const Items& items, std::string_view name) {
  const auto found = std::ranges::find_if(items, [&](const auto& item) { return item.name == name; });
  return found == items.end() ? -1 : static_cast<int>(found - items.begin());
}

std::vector<std::string> SlotNames(const Schema& schema) {
  std::vector<std::string> names;
  for (const SlotInfo& slot : schema) names.push_back(slot.name);
  return names;
}

// The name of a number that is not finite as a float, or nothing.
std::string NotFiniteField(const google::protobuf::Message& message) {
  const auto& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->is_repeated()) continue;
    if (field->cpp_type() == field->CPPTYPE_DOUBLE &&
        !(std::abs(reflection.GetDouble(message, field)) <= std::numeric_limits<float>::max())) {
      return field->name();
    }
    if (field->message_type() == nullptr) continue;
    if (std::string name = NotFiniteField(reflection.GetMessage(message, field)); !name.empty()) return name;
  }
  return "";
}

}  // namespace

Index Builder::Size(std::string_view field, Index value) const {
  constexpr Index kLargest = 65536;
  Require(value > 0 && value <= kLargest, "needs `{}` to be from 1 to {}.", field, kLargest);
  return value;
}

int Builder::FindInput(const std::string& name) {
  for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
    if (graph_.nodes[node].config.name() != name) continue;
    Require(graph_.nodes[node].loss == nullptr, "reads \"{}\", which is a loss layer. Read that layer's input.", name);
    return node;
  }
  const int number = PlaceOfName(graph_.schema, name);
  std::vector<std::string> names = graph_.LayerNames();
  std::ranges::copy(SlotNames(graph_.schema), std::back_inserter(names));
  Require(number >= 0, "reads \"{}\", which is neither a slot nor an earlier layer.{}", name, Suggest(name, names));
  const SlotInfo& info = slot(number);
  Require(info.kind != SlotInfo::Kind::kIds, "reads \"{}\", a slot of ids. Put an embedding layer between them.", name);
  Require(info.kind != SlotInfo::Kind::kLabel, "reads \"{}\", a label. Only a loss layer's `label` may name it.", name);
  GraphNode& node = graph_.nodes.emplace_back();
  node.config.set_name(name);
  node.shape = {info.width, info.sequence ? number : -1, info.width};
  node.slots = {number};
  return static_cast<int>(graph_.nodes.size()) - 1;
}

std::vector<Shape> Builder::Connect(size_t least, size_t most) {
  const size_t count = config().input_size();
  const std::string wanted = most == 0       ? fmt::format("at least {}", least)
                             : most == least ? std::to_string(least)
                                             : fmt::format("{} to {}", least, most);
  Require(count >= least && (most == 0 || count <= most), "takes {} input{}, and has {}.", wanted,
          std::max(least, most) == 1 ? "" : "s", count);
  std::vector<Shape> shapes;
  for (const std::string& name : config().input()) {
    node_.inputs.push_back(FindInput(name));
    shapes.push_back(graph_.nodes[node_.inputs.back()].shape);
    if (node_.input_steps < 0) node_.input_steps = shapes.back().steps;
  }
  return shapes;
}

Shape Builder::Joined(size_t least, size_t most) {
  const std::vector<Shape> shapes = Connect(least, most);
  Shape joined = {0, node_.input_steps, shapes[0].field_width};
  for (const Shape& shape : shapes) {
    joined.width += shape.width;
    if (shape.field_width != joined.field_width) joined.field_width = 0;
  }
  return joined;
}

Shape Builder::JoinedSequence() {
  const Shape shape = Joined();
  Require(shape.sequence(), "needs a sequence, such as an embedding layer gives with `pool: NONE`.");
  return shape;
}

Shape Builder::JoinedVector() {
  const Shape shape = Joined();
  Require(!shape.sequence(), "needs one vector for each example and has a sequence. Put a `pool` layer before it.");
  return shape;
}

Shape Builder::Alike(size_t least, size_t most) {
  const std::vector<Shape> shapes = Connect(least, most);
  for (int i = 1; i < std::ssize(shapes); ++i) {
    Require(shapes[i].width == shapes[0].width, "needs inputs of one width, but \"{}\" has {} and \"{}\" has {}.",
            config().input(0), shapes[0].width, config().input(i), shapes[i].width);
  }
  return {shapes[0].width, node_.input_steps, shapes[0].field_width};
}

int Builder::Slot(std::string_view role, const std::string& name, SlotInfo::Kind kind) const {
  Require(!name.empty(), "needs `{}`, the name of a slot of {}.", role, KindName(kind));
  const int number = PlaceOfName(graph_.schema, name);
  Require(number >= 0, "has the {} \"{}\", which is not a slot.{}", role, name,
          Suggest(name, SlotNames(graph_.schema)));
  Require(slot(number).kind == kind, "needs a slot of {} as its {}, and \"{}\" holds {}.", KindName(kind), role, name,
          KindName(slot(number).kind));
  return number;
}

int Builder::StepsSlot(std::string_view role, const std::string& name) const {
  const int number = PlaceOfName(graph_.schema, name);
  Require(number >= 0 && (slot(number).kind == SlotInfo::Kind::kIds || slot(number).sequence),
          "needs a slot of ids, or a sequence of floats, as its `{}`.", role);
  return number;
}

int Builder::NumberSlot(std::string_view role, const std::string& name, bool sequence) {
  const int number = Slot(role, name, SlotInfo::Kind::kFloats);
  Require(slot(number).width == 1 && slot(number).sequence == sequence, "needs {} as its `{}`.",
          sequence ? "a sequence of single floats" : "one float for each example", role);
  Reads(number);
  return number;
}

int Builder::Table(const std::string& name) {
  if (PlaceOfName(graph_.spec.tables, name) < 0) {
    graph_.spec.tables.push_back({name});
    plan().tables.push_back({name});
  }
  return PlaceOfName(graph_.spec.tables, name);
}

int Builder::Lookup(int table, int slot, LookupPlan::Rows rows) {
  const LookupPlan lookup = {table, slot, rows};
  const auto place = std::ranges::find(plan().lookups, lookup) - plan().lookups.begin();
  if (place == std::ssize(plan().lookups)) plan().lookups.push_back(lookup);
  return static_cast<int>(place);
}

int Builder::TableWeight(int table, bool shared, const std::string& suffix, Index width) {
  const std::string name = shared ? graph_.spec.tables[table].name : config().name() + "." + suffix;
  const int known = PlaceOfName(graph_.spec.weights, name);
  if (known < 0 || graph_.spec.weights[known].table != table) {
    proto::Init usual;
    usual.set_normal(0.01);
    return Add({.name = name, .table = table, .width = width, .init = ChosenInit(usual)});
  }
  const WeightSpec& weight = graph_.spec.weights[known];
  Require(weight.width == width, "needs rows of width {} from the table \"{}\", but layer \"{}\" gave them {}.", width,
          name, weight.layer, weight.width);
  return known;
}

int Builder::TableBias(int table) { return Add({.name = config().name() + ".bias", .table = table, .width = 1}); }

void Builder::NeedVocabulary(int table) { plan().tables[table].vocabulary.emplace(); }

void Builder::NeedDense(int table) {
  NeedVocabulary(table);
  graph_.spec.tables[table].dense = true;
}

int Builder::Weight(const std::string& suffix, Index rows, Index width, Index fan_in) {
  proto::Init usual;
  usual.set_uniform(1 / std::sqrt(static_cast<double>(fan_in)));
  return Add({.name = config().name() + "." + suffix, .rows = rows, .width = width, .init = ChosenInit(usual)});
}

int Builder::Constant(const std::string& suffix, Index width, double value) {
  WeightSpec weight = {.name = config().name() + "." + suffix, .rows = 1, .width = width};
  weight.init.set_constant(value);
  return Add(weight);
}

int Builder::Statistic(const std::string& suffix, Index width, double value, double momentum) {
  const int number = Constant(suffix, width, value);
  WeightSpec& weight = graph_.spec.weights[number];
  weight.statistic = true;
  weight.update.mutable_sgd();
  weight.update.set_learning_rate(1 - momentum);
  return number;
}

Affine Builder::MakeAffine(const std::string& prefix, Index inputs, Index outputs, Activation activation, bool bias) {
  return {Weight(prefix + "weight", outputs, inputs, inputs), bias ? Bias(prefix + "bias", outputs) : -1, activation};
}

int Builder::Bias(const std::string& suffix, Index width) {
  return Add({.name = config().name() + "." + suffix, .rows = 1, .width = width, .init = ChosenInit({})});
}

void Builder::Finish() const {
  const std::string not_finite = NotFiniteField(config());
  Require(not_finite.empty(), "needs a finite `{}`.", not_finite);
  Require(std::ranges::none_of(config().weights(), [](const auto& named) { return !NotFiniteField(named).empty(); }),
          "needs a finite `init`.");
  Require(!config().has_init() || used_init_, "has `init`, but no matrix or embedding of its own to start.");
  for (const proto::NamedWeight& named : config().weights()) {
    Require(std::ranges::count(suffixes_, named.suffix()) > 0, "has no weight \"{}\".{}", named.suffix(),
            Suggest(named.suffix(), suffixes_));
  }
  Require(!config().has_loss_weight() || node_.loss != nullptr, "has `loss_weight`, but is not a loss layer.");
  Require(config().loss_weight() >= 0, "needs a `loss_weight` of 0 or more.");
}

int Builder::Add(WeightSpec weight) {
  const std::string prefix = config().name() + ".";
  const std::string& suffix =
      suffixes_.emplace_back(weight.name.substr(weight.name.starts_with(prefix) ? prefix.size() : 0));
  const auto named = std::ranges::find(config().weights(), suffix, &proto::NamedWeight::suffix);
  if (named != config().weights().end()) {
    if (named->has_init()) weight.init = named->init();
    if (named->has_name()) weight.name = named->name();
    if (const int known = PlaceOfName(graph_.spec.weights, weight.name); known >= 0) {
      const WeightSpec& other = graph_.spec.weights[known];
      Require(std::tie(other.table, other.rows, other.width) == std::tie(weight.table, weight.rows, weight.width),
              "needs the weight \"{}\" in another shape than layer \"{}\" gave it.", weight.name, other.layer);
      Require(!named->has_init(), "shares \"{}\", which only layer \"{}\" can give an `init`.", weight.name,
              other.layer);
      return known;
    }
  }
  Require(PlaceOfName(graph_.spec.weights, weight.name) < 0, "would make a second weight named \"{}\". Rename it.",
          weight.name);
  const auto number = static_cast<int>(graph_.spec.weights.size());
  if (weight.table >= 0) graph_.spec.tables[weight.table].weights.push_back(number);
  weight.layer = config().name();
  graph_.spec.weights.push_back(std::move(weight));
  return number;
}

proto::Init Builder::ChosenInit(const proto::Init& usual) {
  used_init_ = true;
  return config().has_init() ? config().init() : usual;
}

}  // namespace pt
