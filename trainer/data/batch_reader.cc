#include "trainer/data/batch_reader.h"

#include <absl/cleanup/cleanup.h>
#include <glog/logging.h>

#include <atomic>

#include "trainer/base/chores.h"
#include "trainer/base/parallel.h"
#include "trainer/base/random.h"
#include "trainer/data/batch_preparer.h"
#include "trainer/data/example_order.h"
#include "trainer/data/limits.h"
#include "trainer/data/window_reader.h"
#include "trainer/data/word_contexts.h"

namespace pt {
namespace {

using Purpose = ReadOptions::Purpose;

// Keeps the random draws of one pass apart.
enum class Draws { kBlocks, kExamples, kWords, kNegatives };

std::uint64_t SeedOf(const ReadOptions& options, Draws draws) {
  return RandomBits(options.seed, Hash("data"), options.pass, static_cast<int>(draws));
}

// The words of TEXT are those of the smallest vocabulary, so that every table knows them.
std::optional<WordContexts> MakeContexts(const proto::DataConfig& config, const ReadPlan& plan, const Fitted& fitted,
                                         Purpose purpose) {
  if (config.format() != proto::DataConfig::TEXT || purpose == Purpose::kInfer) return std::nullopt;
  const Vocabulary* words = nullptr;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (!plan.tables[table].vocabulary) continue;
    if (words == nullptr || fitted.vocabularies[table].size() < words->size()) words = &fitted.vocabularies[table];
  }
  if (words == nullptr)
    throw ConfigError("data.format", "the format TEXT needs a table with a vocabulary, to count its words.");
  return WordContexts(config.context(), *words);
}

ParseRequest MakeRequest(const proto::DataConfig& config, const ReadPlan& plan, const Fitted& fitted,
                         const ReadOptions& options, const std::optional<WordContexts>& contexts) {
  ParseRequest request = {.slots = plan.used_slots,
                          .binary_labels = plan.binary_labels,
                          .transforms = &fitted.transforms,
                          .needs_groups = plan.needs_groups,
                          .contexts = contexts ? &*contexts : nullptr,
                          .seed = SeedOf(options, Draws::kWords)};
  if (options.purpose != Purpose::kTrain) request.keep = options.keep;
  if (options.purpose == Purpose::kTrain && config.holdout() > 0) request.side = ParseRequest::Side::kTraining;
  if (options.purpose == Purpose::kHoldout) request.side = ParseRequest::Side::kHeldOut;
  if (options.purpose == Purpose::kInfer) request.examples = ParseRequest::Examples::kAnswers;
  return request;
}

size_t WindowBytes(const proto::DataConfig& config, Purpose purpose) {
  // Scoring has no position to resume from, so its windows may follow the threads. Small ones stay in the cache.
  constexpr size_t kScoredByEachThread = size_t{1} << 20;
  if (purpose != Purpose::kTrain) return std::min(kScoredByEachThread * ThreadCount(), kOrderedWindowBytes);
  return config.shuffle() ? static_cast<size_t>(config.shuffle_window_mb() * (1 << 20)) : kOrderedWindowBytes;
}

bool ReadsInLanes(const Input& input, const ReadOptions& options) {
  // With fewer blocks than this for each trainer, lanes would be too uneven.
  constexpr std::uint64_t kLeastBlocks = 8;
  if (!options.start.lanes().empty()) return true;
  if (options.share.trainers == 1 || options.start.batches() > 0) return false;
  std::uint64_t bytes = 0;
  for (const Input::File& file : input.files()) bytes += file.size;
  if (options.share.own_files || bytes >= kLeastBlocks * kBlockBytes * options.share.trainers) return true;
  const auto compressed = [](const Input::File& file) { return ByteStream(file).compressed(); };
  return std::ranges::count_if(input.files(), compressed) >= options.share.trainers;
}

}  // namespace

// Batches are made several at a time, one to a task, while those before are handed out. Without a lane, every trainer
// goes through the batches of one process with all their examples, and keeps a slice of each.
class BatchReader::State {
 public:
  State(const proto::DataConfig& config, const ReadPlan& plan, const Fitted& fitted, const Input& input,
        ReadOptions options, std::optional<Lane> lane)
      : config_(config),
        input_(input),
        options_(std::move(options)),
        in_lane_(lane.has_value()),
        slice_(lane ? Lane() : Lane{options_.share.rank, options_.share.trainers}),
        stride_(options_.batch_size * slice_.count),
        shuffled_(options_.purpose == Purpose::kTrain && config.shuffle()),
        contexts_(MakeContexts(config, plan, fitted, options_.purpose)),
        windows_(config, MakeRequest(config, plan, fitted, options_, contexts_), input,
                 WindowBytes(config, options_.purpose),
                 shuffled_ ? std::optional(SeedOf(options_, Draws::kBlocks)) : std::nullopt, lane.value_or(Lane())),
        preparer_(
            plan, fitted,
            {.drop_unknown = options_.purpose == Purpose::kTrain, .for_losses = options_.purpose != Purpose::kInfer}),
        position_(options_.start) {}

  bool Next(Batch& batch) {
    if (handed_out_ == ready_count_) TakeBatches();
    if (ready_count_ == 0) return false;
    std::swap(batch, ready_[handed_out_++]);
    return true;
  }

  Index UseNext(Index most, absl::FunctionRef<void(Index, Batch&)> use,
                const std::function<void(const Batch&)>& in_order) {
    if (!FindExamplesOrRefuse()) return 0;
    const double progress = Progress();
    const Index straddling = HasWholeBatch() ? 0 : 1;
    if (straddling > 0) GatherStraddlingBatch(straddling_);
    std::vector<Index> cuts = {position_.examples()};
    while (straddling + std::ssize(cuts) <= most && HasWholeBatch()) cuts.push_back(PassOverBatch());
    const Index count = straddling + std::ssize(cuts) - 1;
    position_.set_batches(position_.batches() + count - straddling);
    std::atomic<int> turn = 0;
    const auto await = [&](Index i) {
      for (int now = turn; in_order && now != i; now = turn) turn.wait(now);
    };
    const auto make = [&](Index i) {
      const absl::Cleanup next_turn = [&] {
        await(i);
        ++turn;
        turn.notify_all();
      };
      thread_local Batch own;
      Batch& batch = i < straddling ? straddling_ : own;
      if (i >= straddling) Gather(cuts[i - straddling], cuts[i - straddling + 1], batch);
      Prepare(batch);
      batch.progress = progress;
      use(i, batch);
      await(i);
      if (in_order) in_order(batch);
    };
    if (count < ThreadCount()) {
      for (Index i = 0; i < count; ++i) make(i);
    } else {
      making_.Start(count, make);
      making_.Finish();
    }
    return count;
  }

  bool Repeat() {
    // The examples of TEXT are drawn as it is parsed.
    if (!started_ || !windows_.holds_all() || contexts_) return false;
    // A pass that was resumed keeps the division that it began with, and the next one need not.
    if (ReadsInLanes(input_, {.share = options_.share})) return false;
    ++options_.pass;
    position_.Clear();
    OrderWindow(0, 0, 0);
    return true;
  }

  Index skipped() const { return slice_.number == 0 ? windows_.skipped() : 0; }

 private:
  bool LoadWindow() {
    const Index number = position_.window() + (started_ ? 1 : 0);
    if (!started_) windows_.Skip(number, position_.skipped());
    const Index skipped = windows_.skipped();
    ended_ = ended_ || !windows_.Next();
    if (ended_) return false;
    if (skipped == 0 && windows_.skipped() > 0 && options_.pass == 0) {
      LOG(WARNING) << "Skipping malformed records, such as " << windows_.DescribeFirstSkipped();
    }
    windows_.ParseAhead();
    OrderWindow(number, started_ ? 0 : position_.examples(), skipped);
    started_ = true;
    return true;
  }

  void OrderWindow(Index number, Index examples_done, Index skipped_before) {
    order_.Reset(windows_.blocks(), windows_.grouped(),
                 shuffled_ ? std::optional(RandomBits(SeedOf(options_, Draws::kExamples), number)) : std::nullopt);
    position_.set_window(number);
    position_.set_examples(std::min(examples_done, order_.size()));
    position_.set_skipped(skipped_before);
  }

  // Moves on to a window that has examples left. False at the end of the pass.
  bool FindExamples() {
    while (!started_ || position_.examples() == order_.size()) {
      if (!LoadWindow()) return false;
    }
    return true;
  }

  bool FindExamplesOrRefuse() {
    if (FindExamples()) return true;
    if (position_.batches() == 0 && options_.purpose != Purpose::kInfer && !in_lane_) RefuseEmptyPass();
    return false;
  }

  double Progress() const {
    return windows_.Progress(static_cast<double>(position_.examples()) / static_cast<double>(order_.size()));
  }

  Batch& AddBatch() {
    if (made_ == std::ssize(batches_)) batches_.emplace_back();
    return batches_[made_++];
  }

  Batch& StartBatch(Batch& batch) {
    batch.progress = Progress();
    batch.combined.first = options_.share.rank * options_.batch_size;
    position_.set_batches(position_.batches() + 1);
    return batch;
  }

  void Prepare(Batch& batch) const {
    batch.for_slices = options_.for_slices;
    preparer_.Prepare(RandomBits(SeedOf(options_, Draws::kNegatives), batch.next.batches()), batch);
  }

  // Appends this trainer's slice of the examples from `begin` to `end`, which come after `before` others of the step.
  void AppendSlice(Index begin, Index end, Index before, Batch& batch) const {
    const auto cut = [&](int slice) {
      const Index count = slice * options_.batch_size - before;
      return count <= 0 ? begin : std::min(order_.End(begin, count), end);
    };
    order_.AppendTo(windows_.layout(), cut(slice_.number), cut(slice_.number + 1), batch);
  }

  void Gather(Index begin, Index end, Batch& batch) const {
    ClearExamples(windows_.layout(), batch);
    AppendSlice(begin, end, 0, batch);
  }

  bool HasWholeBatch() const {
    const Index least = options_.purpose == Purpose::kInfer && windows_.has_pipe() ? 1 : stride_;
    return order_.size() - position_.examples() >= least;
  }

  // Returns where it ends.
  Index PassOverBatch() {
    position_.set_examples(order_.End(position_.examples(), stride_));
    return position_.examples();
  }

  // What is left of this window, filled up from the next ones.
  Batch& GatherStraddlingBatch(Batch& batch) {
    StartBatch(batch);
    ClearExamples(windows_.layout(), batch);
    for (Index taken = 0; taken < stride_ && FindExamples();) {
      const Index end = order_.End(position_.examples(), stride_ - taken);
      AppendSlice(position_.examples(), end, taken, batch);
      taken += end - position_.examples();
      position_.set_examples(end);
    }
    batch.next = position_;
    return batch;
  }

  // Sets the team to work on some whole batches of this window, if it has any left.
  void StartBatches() {
    // Enough to outweigh waking the team, and few enough to be still in the cache when they are used.
    const Index examples_per_thread = options_.purpose == Purpose::kTrain ? 2048 : 1024;
    const Index most = ThreadCount() * std::clamp<Index>(examples_per_thread / options_.batch_size, 1, 64);
    const Index first = position_.examples();
    while (made_ < most && HasWholeBatch()) {
      Batch& batch = StartBatch(AddBatch());
      PassOverBatch();
      batch.next = position_;
    }
    if (made_ == 0) return;
    making_.Start(made_, [this, first](Index i) {
      Batch& batch = batches_[i];
      Gather(i == 0 ? first : batches_[i - 1].next.examples(), batch.next.examples(), batch);
      Prepare(batch);
    });
  }

  void TakeBatches() {
    ready_count_ = handed_out_ = 0;
    if (!making_.started()) {
      if (!FindExamplesOrRefuse()) return;
      StartBatches();
    }
    making_.started() ? making_.Finish() : Prepare(GatherStraddlingBatch(AddBatch()));
    std::swap(ready_, batches_);
    ready_count_ = std::exchange(made_, 0);
    if (!options_.for_slices) StartBatches();
  }

  [[noreturn]] void RefuseEmptyPass() const {
    if (options_.purpose == Purpose::kHoldout) {
      throw UserError("data.holdout of {} leaves no example to test on. Raise it.", config_.holdout());
    }
    if (input_.files().empty()) throw UserError("no data files are named.");
    throw UserError("there is no example to {} on in {}{}.", options_.purpose == Purpose::kTrain ? "train" : "test",
                    DisplayName(input_.files()[0]), input_.files().size() > 1 ? " and the other files" : "");
  }

  const proto::DataConfig& config_;
  const Input& input_;
  ReadOptions options_;
  bool in_lane_;
  Lane slice_;
  // The examples that a batch moves on by.
  Index stride_;
  bool shuffled_;
  std::optional<WordContexts> contexts_;
  WindowReader windows_;
  BatchPreparer preparer_;
  ExampleOrder order_;
  // After the last batch that was made.
  proto::DataPosition position_;
  bool started_ = false;
  bool ended_ = false;
  std::vector<Batch> batches_;
  Index made_ = 0;
  std::vector<Batch> ready_;
  Index ready_count_ = 0;
  Index handed_out_ = 0;
  // For UseNext.
  Batch straddling_;
  // Last, so that they end first.
  Chores making_;
};

// A pass keeps the lanes that it began with, one for each trainer. If it is resumed on another number, trainer r reads
// lanes r, r + trainers and so on, one after another.
class BatchReader::Lanes {
 public:
  Lanes(const proto::DataConfig& config, const ReadPlan& plan, const Fitted& fitted, const Input& input,
        const ReadOptions& options)
      : position_(options.start), lane_(options.share.rank), trainers_(options.share.trainers) {
    if (position_.lanes().empty()) {
      for (int lane = 0; lane < trainers_; ++lane) position_.add_lanes();
    }
    open_ = [&config, &plan, &fitted, &input, options = options, this]() mutable {
      options.start = position_.lanes(lane_);
      return std::make_unique<State>(config, plan, fitted, input, options,
                                     options.share.LaneOf(lane_, position_.lanes_size()));
    };
  }

  bool Next(Batch& batch) {
    for (; lane_ < position_.lanes_size(); lane_ += trainers_) {
      if (!reader_) reader_ = open_();
      if (reader_->Next(batch)) {
        const int own_lanes = (position_.lanes_size() - 1 - lane_ % trainers_) / trainers_ + 1;
        const int lanes_done = lane_ / trainers_;
        batch.progress = (lanes_done + batch.progress) / own_lanes;
        *position_.mutable_lanes(lane_) = batch.next;
        batch.next = position_;
        return true;
      }
      skipped_ += std::exchange(reader_, nullptr)->skipped();
    }
    return false;
  }

  Index skipped() const { return skipped_ + (reader_ ? reader_->skipped() : 0); }

 private:
  proto::DataPosition position_;
  int lane_;
  int trainers_;
  std::function<std::unique_ptr<State>()> open_;
  std::unique_ptr<State> reader_;
  Index skipped_ = 0;
};

BatchReader::BatchReader(const proto::DataConfig& config, const ReadPlan& plan, const Fitted& fitted,
                         const Input& input, ReadOptions options) {
  if (ReadsInLanes(input, options)) {
    lanes_ = std::make_unique<Lanes>(config, plan, fitted, input, options);
  } else {
    state_ = std::make_unique<State>(config, plan, fitted, input, std::move(options), std::nullopt);
  }
}

BatchReader::BatchReader(BatchReader&&) noexcept = default;
BatchReader::~BatchReader() = default;

bool BatchReader::Next(Batch& batch) { return state_ ? state_->Next(batch) : lanes_->Next(batch); }

Index BatchReader::UseNext(Index most, absl::FunctionRef<void(Index, Batch&)> use,
                           const std::function<void(const Batch&)>& in_order) {
  return state_->UseNext(most, use, in_order);
}

bool BatchReader::Repeat() { return state_ && state_->Repeat(); }

Index BatchReader::skipped() const { return state_ ? state_->skipped() : lanes_->skipped(); }

}  // namespace pt
