#pragma once

#include <optional>

#include "proto/trainer_config.pb.h"
#include "trainer/cluster/cluster.h"
#include "trainer/data/batch_reader.h"
#include "trainer/model/network.h"

namespace pt {

// What a config asks to train, checked, with its inputs found. It holds nothing that is learned.
class Job {
 public:
  // Throws UserError. `config` must outlive it.
  explicit Job(const proto::TrainerConfig& config);

  const proto::TrainerConfig& config() const { return config_; }
  const Network& network() const { return network_; }
  const Input& train_input() const { return train_input_; }
  // Set if the config has test files.
  const std::optional<Input>& test_input() const { return test_input_; }
  // Test files, or held-out training records.
  bool has_test_data() const { return test_input_ || config_.data().holdout() > 0; }

  // Makes it part of a cluster, which must outlive it. All the trainers call this together. Throws UserError unless
  // their files fit the config.
  void Join(Cluster& cluster);
  Cluster& cluster() const { return *cluster_; }
  Crew& crew() const { return cluster_->crew(); }
  // If trainers have their own files: a digest of each one's, by rank.
  const Notes& own_files() const { return own_files_; }

  // This trainer's share. It sets the options' batch size, seed and share.
  BatchReader ReadTraining(const Fitted& fitted, ReadOptions options = {}) const;
  BatchReader ReadTest(const Fitted& fitted) const;

 private:
  const proto::TrainerConfig& config_;
  Network network_;
  Input train_input_;
  std::optional<Input> test_input_;
  Cluster* cluster_ = &Cluster::Alone();
  Notes own_files_;
  Share test_share_;
};

// Reads the batch that a reader of "training" or "test" data must have, or throws UserError.
void ReadFirstBatch(BatchReader& reader, std::string_view kind, Batch& batch);

}  // namespace pt
