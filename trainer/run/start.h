// Where a run begins: at a checkpoint in its save directory, or else at its initial model, or else afresh.
#pragma once

#include "trainer/checkpoint/save_directory.h"
#include "trainer/run/engine.h"
#include "trainer/run/job.h"

namespace pt {

ExecutorOptions TrainingOptions(const proto::TrainerConfig& config);

// The state to go on from. Throws UserError if `checkpoint` is of another run, or is past the passes asked for.
proto::TrainingState StartingState(const Job& job, const std::optional<SavedModel>& checkpoint);

// Fits the training data, and takes over what the config's initial model has learned, its update count included.
std::unique_ptr<Engine> StartEngine(const Job& job, ExecutorOptions options, proto::TrainingState& state);

// Takes up the checkpoint. As with StartEngine, all of a cluster's trainers call it together, and only the first reads
// the saved model.
std::unique_ptr<Engine> ResumeEngine(const Job& job, const std::optional<SavedModel>& checkpoint);

// Gives every trainer the first one's.
void ShareState(Crew& crew, proto::TrainingState& state);

// Logs the device, and the methods and rates in force.
void LogSetup(const Job& job, const Engine& engine);

// Such as "adam lr=0.001".
std::string UpdateText(const WeightSpec& weight);

}  // namespace pt
