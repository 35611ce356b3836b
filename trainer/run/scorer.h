#pragma once

#include <map>

#include "trainer/checkpoint/mapped_table.h"
#include "trainer/checkpoint/saved_model.h"
#include "trainer/data/batch_reader.h"
#include "trainer/run/commands.h"
#include "trainer/run/engine.h"

namespace pt {

// A saved model, opened in two steps so that a bad request is refused before any weight is read.
class Scorer {
 public:
  Scorer(const ScoringOptions& options, ConfigPlaces& places);

  const Network& network() const { return network_; }
  const proto::DataConfig& data() const { return config_.data(); }
  Index batch_size() const { return config_.optimizer().batch_size(); }

  // With every vocabulary in memory.
  Engine& Load() { return Open(network_.plan()); }
  // With only those that the query needs whole. Batches then need FindClasses.
  Engine& LoadFor(const Query& query);

  BatchReader Read(const ReadPlan& plan, const Input& input, ReadOptions options) const;
  // For one example from each record, with those columns kept. Batches are by default large enough for a team.
  BatchReader ReadRecords(const ReadPlan& plan, const Input& input, std::vector<std::string> keep,
                          std::optional<Index> batch = {}) const;
  // Adds the classes of the vocabularies that stay on disk. Any number of threads may call it.
  void FindClasses(Batch& batch) const;
  // Call it before giving out what was worked out from the model.
  void ThrowIfWrittenTo() const { saved_.ThrowIfWrittenTo(); }

 private:
  Engine& Open(const ReadPlan& vocabularies);

  SavedModel saved_;
  proto::TrainerConfig config_;
  Network network_;
  // By table.
  std::map<int, MappedTable> mapped_vocabularies_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace pt
