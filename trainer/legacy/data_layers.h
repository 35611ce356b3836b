#pragma once

#include "trainer/legacy/translation.h"

namespace pt::legacy {

// An old data layer says only how wide it is. The rest comes from the data's header, from the user, or from its uses.
struct DataLayer {
  enum class Kind { kDense, kSparse, kWeighted, kIndex };

  Index size = 0;
  Kind kind = Kind::kDense;
  // 0 for a vector, 1 for a sequence, 2 for a sequence of sequences.
  int level = 0;
  std::string column;
  // The limit on its ids that the strictest use sets, or 0.
  Index below = 0;

  bool sparse() const { return kind == Kind::kSparse || kind == Kind::kWeighted; }
};

// The data layers of a config, and the slots that are declared for them as they are asked for.
class DataLayers {
 public:
  // It also sets the format and the lists of files.
  DataLayers(const TrainerConfig& old, const TranslationOptions& options, proto::DataConfig& data);

  // Null for any other layer.
  const DataLayer* Find(const std::string& name) const;
  // Why the config's own data cannot be read, if it cannot.
  const std::string& obstacle() const { return obstacle_; }

  // Each returns a slot's name.
  std::string Ids(const std::string& name, Index below);
  std::string Floats(const std::string& name);
  // The lengths of the sub-sequences, or of a sparse sequence's steps.
  std::string Parts(const std::string& name);
  std::string Windows(const std::string& slot, Index size, bool from_end);

  // A line on each column of the TSV file that the slots read.
  std::vector<std::string> DescribeColumns() const;
  // Such a file, with floats from 0 to `scale`.
  std::string MakeUpRecords(double scale) const;

 private:
  void ReadSource(const TrainerConfig& old, const TranslationOptions& options);
  void ReadHeader(const ModelConfig& model, const std::string& pattern, bool tokens);
  void SetType(const std::string& assignment);
  proto::Slot& SlotFor(const std::string& name, const std::string& variant, const std::string& column);

  proto::DataConfig& data_;
  std::map<std::string, DataLayer> layers_;
  // By layer and variant.
  std::map<std::pair<std::string, std::string>, proto::Slot*> slots_;
  std::string obstacle_;
};

inline bool UpdatesSparsely(const ParameterConfig& parameter) {
  return parameter.sparse_update() || parameter.sparse_remote_update();
}

// Sets each one's kind and level from the layers that read it.
void InferInputTypes(const ModelConfig& model, std::map<std::string, DataLayer>& layers);

}  // namespace pt::legacy
