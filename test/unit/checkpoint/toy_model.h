#pragma once

#include <cstdlib>

#include "trainer/base/random.h"
#include "trainer/checkpoint/model_writer.h"
#include "trainer/params/local_store.h"

namespace pt {

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "checkpoint_test_XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A table with two weights under different optimizers, and a plain weight.
struct ToyModel {
  explicit ToyModel(Index width = 3) {
    spec.tables = {{.name = "item", .weights = {0, 1}}};
    spec.weights = {{.name = "embed.item", .table = 0, .width = width},
                    {.name = "wide.item", .table = 0, .width = 1},
                    {.name = "fc.weight", .rows = 2, .width = 5}};
    spec.weights[0].update.mutable_adam();
    spec.weights[1].update.mutable_sgd();
    spec.weights[2].update.mutable_adagrad();
    for (WeightSpec& weight : spec.weights) weight.init.set_constant(0);
    plan.tables = {{.name = "item"}};
    fitted.vocabularies.resize(1);
    store = MakeLocalStore(spec, fitted, 1);
  }

  LiveModel live() { return {config, spec, plan, fitted, *store}; }

  // Gives `rows` keys from all over the 64-bit range, and the plain weight, values and state that depend on `seed`.
  void Fill(Index rows, std::uint64_t seed) {
    std::vector<Key> keys(rows, ~Key{0});
    for (Index r = 1; r < rows; ++r) keys[r] = RandomBits(0, r);
    for (int w = 0; w < 3; ++w) {
      const WeightSpec& weight = spec.weights[w];
      const Index count = weight.table < 0 ? weight.rows : rows;
      std::vector<float> numbers(std::max<Index>(count, 1) * (weight.width + StateWidth(weight)));
      for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = UnitFloat(Mix32(i + Mix32(seed * 3 + w)));
      const ConstMatrix both = AsMatrix(numbers.data(), count, weight.width + StateWidth(weight));
      store->Import({weight.table < 0 ? std::span<Key>() : keys,
                     {w},
                     {both.Columns(0, weight.width)},
                     {both.Columns(weight.width, StateWidth(weight))}});
    }
  }

  // The bytes of every key, value and state, in the store's order.
  std::string Contents() {
    std::string bytes;
    const auto add = [&](const RowChunk& chunk) {
      bytes.append(reinterpret_cast<const char*>(chunk.keys.data()), chunk.keys.size_bytes());
      for (const auto* matrices : {&chunk.values, &chunk.states}) {
        for (const ConstMatrix& matrix : *matrices) {
          for (Index r = 0; r < matrix.rows && matrix.columns > 0; ++r) {
            bytes.append(reinterpret_cast<const char*>(matrix.Row(r)), matrix.columns * sizeof(float));
          }
        }
      }
    };
    store->ExportTable(0, Index{1} << 30, [&](Index, const RowChunk& chunk) { add(chunk); });
    store->ExportWeight(2, add);
    return bytes;
  }

  proto::TrainerConfig config;
  ModelSpec spec;
  ReadPlan plan;
  Fitted fitted;
  std::unique_ptr<ParameterStore> store;
};

}  // namespace pt
