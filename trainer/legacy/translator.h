// What the translations of layers, costs and evaluators work with. An old layer becomes one or more layers, of which
// the last takes its name, and each weight takes its parameter's name.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <array>

#include "trainer/base/error.h"
#include "trainer/legacy/data_layers.h"

namespace pt::legacy {

// A value in the new network.
struct Signal {
  // A layer, or a slot of floats.
  std::string name;
  Index width = 0;
  // For a sequence, the slot that it follows, and for a nested one, the slot of its parts.
  std::string steps;
  std::string parts;
  // The layer that holds it before its softmax or sigmoid, if there is one.
  std::string logits;
  // What stands for it where ids are wanted, if not itself.
  std::string ids;
};

class Translator {
 public:
  Translator(const ModelConfig& old, DataLayers& data, Translation& out);

  // Translates one layer, after those that it reads.
  void Add(const LayerConfig& layer);
  // The layer in hand, and its input `i`.
  const LayerConfig& layer() const { return *layer_; }
  const LayerInputConfig& InputConfig(int i) const;
  Index size() const { return static_cast<Index>(layer_->size()); }

  template <typename... Args>
  void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) const {
    if (!holds)
      throw UserError("layer \"{}\" ({}) {}", layer_->name(), layer_->type(),
                      fmt::format(format, std::forward<Args>(args)...));
  }

  const ModelConfig& old() const { return old_; }
  DataLayers& data() { return data_; }
  proto::ModelConfig& model() { return *out_.config.mutable_model(); }

  // An old layer's value as dense vectors. A data layer of ids gives them as numbers if `width` is 1, and else one-hot.
  Signal Value(const std::string& name, Index width = 0);
  Signal Input(int i, Index width = 0) { return Value(InputConfig(i).input_layer_name(), width); }
  // Input `i` as a slot of ids.
  Signal InputIds(int i, Index below);
  // Null unless input `i` is a data layer.
  const DataLayer* InputData(int i) const { return data_.Find(InputConfig(i).input_layer_name()); }

  // A new layer that reads `signal` and `others`. `signal` then stands for it.
  proto::Layer& Emit(Signal& signal, std::span<const Signal> others = {});
  void EmitFunction(Signal& signal, proto::Function::Type type, double scale = 1);
  // The layer that was emitted last, if it is the signal's and is part of the layer in hand.
  proto::Layer* Fresh(const Signal& signal);

  const ParameterConfig& Parameter(const std::string& name) const;
  // Makes a layer's weight of these pieces, under the name of the first one's parameter.
  void Bind(proto::Layer& layer, const std::string& suffix, const std::vector<Piece>& pieces);
  // The same for a table. Returns its name.
  std::string BindTable(proto::Layer& layer, const std::vector<Piece>& pieces);
  // Binds the bias of the layer in hand as one row, if it has one.
  bool BindBias(proto::Layer& layer, Index width, const std::string& suffix = "bias");
  // Binds the first input's parameter as a CRF's weight: a row for each end of a path, and then the transitions.
  void BindCrf(proto::Layer& layer, Index tags);

  // Adds up the terms, and applies the bias and the activation of the layer in hand.
  Signal Combine(std::vector<Signal> terms, bool side_by_side = false);
  // Applies the activation of the layer in hand. `fused` sets it on the last layer, where that can take it.
  void Activate(Signal& signal, absl::FunctionRef<void(proto::Activation)> fused);
  proto::Activation PlainActivation(const std::string& name) const;

 private:
  bool NoteWeight(const std::vector<Piece>& pieces, bool table);

  const ModelConfig& old_;
  DataLayers& data_;
  Translation& out_;
  const LayerConfig* layer_ = nullptr;
  int first_emitted_ = 0;
  std::map<std::string, Signal> signals_;
  std::map<std::pair<std::string, Index>, Signal> one_hots_;
  // By parameter: the weight that it is part of, and whether that is a table.
  std::map<std::string, std::pair<std::string, bool>> owners_;
};

using LayerRule = Signal (*)(Translator&);

// By type.
const std::map<std::string, LayerRule>& PlainLayers();
const std::map<std::string, LayerRule>& CostLayers();

// Throws one UserError that lists every type of layer, projection, operator and activation that has no translation.
void RefuseWhatIsMissing(const ModelConfig& model, const std::string& file);
bool IsKnownActivation(const std::string& name);

// What input `i` adds through a projection of this type.
Signal Project(Translator& t, int i, const std::string& type, Index width);

void TranslateEvaluators(Translator& t);

// Returns what keeps the result from training as the old config did.
std::vector<std::string> TranslateOptimizer(const TrainerConfig& old, bool remote, Translation& out);

}  // namespace pt::legacy
