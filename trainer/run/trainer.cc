#include "trainer/run/trainer.h"

#include <absl/cleanup/cleanup.h>
#include <glog/logging.h>
#include <malloc.h>

#include "trainer/params/schedule.h"
#include "trainer/run/early_stopping.h"
#include "trainer/run/report_json.h"
#include "trainer/run/stop_signal.h"

namespace pt {

UpdateStep NextUpdate(const proto::TrainerConfig& config, const proto::TrainingState& state, const Batch& batch,
                      Index others) {
  const double passes_done = state.pass() + batch.progress;
  return {state.updates() + 1, RateFactor(config.optimizer().schedule(), state.step(), passes_done, config.num_passes(),
                                          state.samples() + batch.size + others)};
}

Trainer::Trainer(const Job& job, Engine& engine, SaveDirectory* directory, proto::TrainingState& state)
    : job_(job),
      config_(job.config()),
      engine_(engine),
      directory_(directory),
      state_(state),
      crew_(job.crew()),
      lockstep_(job.cluster(), AllowedLag(config_, job.cluster()), state),
      reporter_(directory != nullptr ? directory->path() : "", state),
      policy_(config_.checkpoint()),
      recent_(job.network(), Metrics::Scope::kTraining),
      saved_{state.pass(), state.batch()},
      stepper_(MakeStepper(config_, engine, recent_)),
      slices_(stepper_->Slices(config_.optimizer().batch_size())) {
  LOG_IF(INFO, slices_) << "Each thread takes a slice of every batch.";
}

void Trainer::TrainPass() {
  crew_.Together(ThrowIfStopRequested);
  TestIfOwed();
  if (!reader_) {
    reader_.emplace(job_.ReadTraining(engine_.fitted(),
                                      {.pass = state_.pass(), .start = state_.position(), .for_slices = slices_}));
  }
  Batch batch;
  for (bool more = lockstep_.Agree(reader_->Next(batch), batch); more;) {
    Step(batch);
    // Reading first tells whether that was the last step, whose report, test and checkpoint are the pass's own.
    more = lockstep_.Agree(reader_->Next(batch), batch);
    if (more) BetweenSteps();
    // Also at the end of the data, which may only mean that the signal has killed the writer of a pipe.
    if (lockstep_.stopping()) SavingOnFailure(ThrowIfStopRequested);
  }
  reporter_.HideBar();
  const Index skipped = LogSkippedRecords(crew_, *reader_);
  if (static_cast<std::uint64_t>(skipped) > config_.data().max_bad_records()) {
    throw UserError("the trainers have {} malformed records between them, and data.max_bad_records is {}.", skipped,
                    config_.data().max_bad_records());
  }
  if (state_.pass() + 1 >= config_.num_passes() || !reader_->Repeat()) {
    reader_.reset();
    // Its blocks were made on every thread, and the next reader's would not fill the same gaps.
    malloc_trim(0);
  }
  if (state_.batch() == 0) throw UserError("the training data has no examples.");
  EndPass();
}

void Trainer::Step(Batch& batch) {
  const Index size = batch.size;
  progress_ = batch.progress;
  *state_.mutable_position() = batch.next;
  UpdateStep update = NextUpdate(config_, state_, batch, lockstep_.CountOthers(batch));
  lockstep_.Count(batch, update);
  CountSteps([&] {
    if (size > 0) return stepper_->Start(batch, state_.step(), update);
    const Finished finished = stepper_->Drain();
    engine_.PushNothing(update);
    return finished;
  });
  state_.set_step(state_.step() + 1);
  state_.set_updates(state_.updates() + lockstep_.updates_in_step());
  state_.set_samples(state_.samples() + size);
  state_.set_batch(state_.batch() + 1);
  state_.set_pass_samples(state_.pass_samples() + size);
}

void Trainer::Drain() {
  CountSteps([&] { return stepper_->Drain(); });
  if (job_.cluster().alone()) return;
  engine_.HostStore().Flush();
  lockstep_.Settle();
}

void Trainer::CountSteps(absl::FunctionRef<Finished()> work) {
  Finished finished;
  try {
    finished = work();
  } catch (const UserError&) {
    throw;
  } catch (const Error& error) {
    spoiled_ = true;
    const auto* earlier = dynamic_cast<const StepFailure*>(&error);
    const Index ago = earlier != nullptr ? static_cast<Index>(state_.step()) - earlier->step() : 0;
    std::string kept = saved_ == CheckpointId{} ? " Nothing was saved."
                                                : fmt::format(" The last good checkpoint is {}.", PathOf(saved_));
    // A cluster says that of every failure.
    if (!job_.cluster().alone()) kept.clear();
    throw Error("step {} (pass {}, batch {}): {}{}", state_.step() + 1 - ago, state_.pass(), state_.batch() + 1 - ago,
                error.what(), kept);
  }
  if (finished.examples == 0) return;
  state_.set_pass_loss(state_.pass_loss() + finished.loss_sum);
  lockstep_.CountLoss(finished.loss_sum);
  reporter_.Step(finished.loss_sum / static_cast<double>(finished.examples), progress_);
}

void Trainer::BetweenSteps() {
  const auto due = [](std::uint64_t count, std::uint64_t period) { return period > 0 && count % period == 0; };
  if (due(state_.batch(), config_.log_period())) SavingOnFailure([&] { ReportTraining(/*end_of_pass=*/false); });
  if (due(state_.step(), config_.test_period())) state_.set_owes_test(true);
  TestIfOwed();
  if (policy_.Due(state_.step(), lockstep_.seconds())) Save();
}

void Trainer::TestIfOwed() {
  if (state_.owes_test() && job_.has_test_data()) SavingOnFailure([&] { Test(); });
  state_.clear_owes_test();
}

void Trainer::EndPass() {
  const Index reports = state_.reports();
  SavingOnFailure([&] {
    // A run that stops here makes these reports again when it resumes.
    absl::Cleanup uncount = [&] { state_.set_reports(reports); };
    ReportTraining(/*end_of_pass=*/true);
    const std::optional<Evaluation> evaluation = job_.has_test_data() ? std::optional(Test()) : std::nullopt;
    const bool judged = evaluation && config_.has_early_stopping();
    if (!judged || RecordIfBest(config_.early_stopping(), evaluation->values, state_)) {
      state_.set_result(WithEvaluation(PassJson(state_), evaluation));
    }
    std::move(uncount).Cancel();
  });
  state_.set_pass(state_.pass() + 1);
  state_.clear_batch();
  state_.clear_position();
  state_.clear_pass_loss();
  state_.clear_pass_samples();
  Save();
}

void Trainer::ReportTraining(bool end_of_pass) {
  Drain();
  reporter_.Training(Merged(crew_, recent_), end_of_pass, stepper_->Load());
  recent_.Reset();
}

Evaluation Trainer::Test() {
  Drain();
  reporter_.HideBar();
  BatchReader reader = job_.ReadTest(engine_.fitted());
  Evaluation evaluation = EvaluateAll(engine_, reader);
  reporter_.Test(evaluation);
  return evaluation;
}

void Trainer::Save() {
  const CheckpointId id{state_.pass(), state_.batch()};
  if (id == saved_) return;
  Drain();
  const double start = lockstep_.seconds();
  if (directory_ != nullptr) {
    const Stopwatch watch;
    const Network& network = job_.network();
    const std::uint64_t bytes =
        directory_->Save({config_, network.spec(), network.plan(), engine_.fitted(), engine_.store()}, state_);
    job_.cluster().NoteCheckpoint(PathOf(id));
    reporter_.Saved(PathOf(id), bytes, watch.Seconds());
  }
  // The other trainers wait here, and leave the weights alone.
  lockstep_.Settle();
  job_.cluster().NoteCheckpoint(PathOf(id));
  policy_.Saved(start, lockstep_.seconds());
  saved_ = id;
}

void Trainer::SavingOnFailure(absl::FunctionRef<void()> work) {
  try {
    crew_.Together(work);
  } catch (const Error&) {
    if (!spoiled_) Save();
    throw;
  }
}

}  // namespace pt
