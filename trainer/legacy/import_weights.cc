#include "trainer/legacy/import_weights.h"

#include <absl/strings/str_join.h>
#include <glog/logging.h>

#include <cmath>

#include "trainer/checkpoint/manifest.h"
#include "trainer/checkpoint/model_writer.h"
#include "trainer/checkpoint/restore.h"
#include "trainer/checkpoint/save_directory.h"
#include "trainer/data/fit.h"
#include "trainer/legacy/old_weights.h"
#include "trainer/model/network.h"
#include "trainer/params/local_store.h"

namespace pt::legacy {
namespace {

bool ShapesAgree(const ParameterConfig& wanted, const OldParameter& saved) {
  if (saved.values.size() != wanted.size()) return false;
  if (saved.dims.size() != 2 || wanted.dims_size() != 2 || saved.dims[0] == wanted.dims(0)) return true;
  // 0.9 wrote a CRF's two dims the other way round.
  const auto [least, most] = std::minmax(saved.dims[0], saved.dims[1]);
  return saved.dims[1] == wanted.dims(0) && most == least + 2;
}

void CheckOldWeights(const ModelConfig& old, const OldWeights& weights, const std::string& path, IfMissing if_missing) {
  std::vector<std::string> lines;
  bool fails = false;
  const auto shape = [](const auto& dims, size_t size) {
    return dims.empty() ? fmt::format("{} values", size)
                        : fmt::format("{} values ({})", size, absl::StrJoin(dims, " x "));
  };
  for (const ParameterConfig& parameter : old.parameters()) {
    const auto found = weights.find(parameter.name());
    if (found == weights.end()) {
      lines.push_back(fmt::format("\"{}\" is missing", parameter.name()));
      fails |= if_missing == IfMissing::kFail;
    } else if (!ShapesAgree(parameter, found->second)) {
      lines.push_back(fmt::format("\"{}\" has {}, and the config needs {}", parameter.name(),
                                  shape(found->second.dims, found->second.values.size()),
                                  shape(parameter.dims(), parameter.size())));
      fails = true;
    } else if (!std::ranges::all_of(found->second.values, [](float x) { return std::isfinite(x); })) {
      lines.push_back(fmt::format("\"{}\" has values that are not finite", parameter.name()));
      fails = true;
    }
  }
  for (const auto& [name, saved] : weights) {
    if (std::ranges::count(old.parameters(), name, &ParameterConfig::name) == 0)
      lines.push_back(fmt::format("\"{}\" is not in the config", name));
  }
  const std::string report = fmt::format("{} does not match the config:\n  {}", path, absl::StrJoin(lines, "\n  "));
  if (fails) throw UserError("{}", report);
  LOG_IF(WARNING, !lines.empty()) << report;
}

void CopyPiece(const Piece& piece, const std::vector<float>& from, Matrix to) {
  for (Index row = 0; row < piece.rows; ++row) {
    for (Index column = 0; column < piece.columns; ++column) {
      to(piece.to_row + (piece.transposed ? column : row), piece.to_column + (piece.transposed ? row : column)) =
          from[piece.offset + row * piece.columns + column];
    }
  }
}

void CopyOldWeights(const OldWeights& weights, const Translation& translation, IfMissing if_missing,
                    const ModelSpec& spec, const Fitted& fitted, ParameterStore& store) {
  for (int w = 0; w < std::ssize(spec.weights); ++w) {
    const WeightSpec& weight = spec.weights[w];
    const auto pieces = translation.pieces.find(weight.name);
    if (pieces == translation.pieces.end()) continue;
    const auto saved = [&](const Piece& piece) { return weights.contains(piece.parameter); };
    if (if_missing == IfMissing::kRandom && std::ranges::none_of(pieces->second, saved)) continue;
    const std::span<const Key> keys =
        weight.table < 0 ? std::span<const Key>() : fitted.vocabularies[weight.table].keys();
    const Index rows = weight.table < 0 ? weight.rows : std::ssize(keys);
    std::vector<float> values(rows * weight.width);
    const Matrix matrix = AsMatrix(values.data(), rows, weight.width);
    for (const Piece& piece : pieces->second) {
      if (saved(piece)) CopyPiece(piece, weights.at(piece.parameter).values, matrix);
    }
    store.Import({keys, {w}, {matrix}});
  }
}

// Weights keep their parameters' names, so a model of this program serves any old config that names them.
void CopySavedWeights(const std::string& path, const Translation& translation, IfMissing if_missing,
                      const ModelSpec& spec, ParameterStore& store) {
  const SavedModel saved(FindModel(path), SavedModel::Parts::kInference);
  WeightMatch match = MatchWeights(saved, spec);
  std::erase_if(match.fresh, [&](const std::string& name) { return !translation.pieces.contains(name); });
  const std::string report = fmt::format("{} lacks \"{}\".", path, absl::StrJoin(match.fresh, "\", \""));
  if (!match.fresh.empty() && if_missing == IfMissing::kFail) throw UserError("{}", report);
  LOG_IF(WARNING, !match.fresh.empty()) << report;
  RestoreWeights(saved, spec, match, store);
}

}  // namespace

void ImportWeights(const ModelConfig& old, const Translation& translation, const std::string& path,
                   IfMissing if_missing, const std::filesystem::path& directory) {
  const proto::TrainerConfig& config = translation.config;
  // Nothing of an optimizer was saved, and plain SGD needs nothing.
  proto::OptimizerConfig stateless;
  stateless.mutable_sgd();
  const Network network(config.model(), stateless, MakeSchema(config.data()));
  const bool old_weights = HoldsOldWeights(path);
  const OldWeights weights = old_weights ? ReadOldWeights(path) : OldWeights();
  if (old_weights) CheckOldWeights(old, weights, path, if_missing);
  const Fitted fitted = Fit(config.data(), network.plan(), Input({}, false), {});
  const ModelSpec& spec = network.spec();
  const auto store = MakeLocalStore(spec, fitted, config.seed());
  CopyOldWeights(weights, translation, if_missing, spec, fitted, *store);
  if (!old_weights) CopySavedWeights(path, translation, if_missing, spec, *store);
  WriteModel(LocalFileSystem(), directory, {config, spec, network.plan(), fitted, *store}, {});
  LocalFileSystem().Remove(directory / kTrainingFolder);
}

}  // namespace pt::legacy
