#include "trainer/run/job.h"

#include "trainer/base/error.h"
#include "trainer/base/hash.h"
#include "trainer/data/fit.h"
#include "trainer/run/early_stopping.h"
#include "trainer/run/stepper.h"

namespace pt {
namespace {

void CheckRunSettings(const proto::TrainerConfig& config) {
  if (config.num_passes() == 0) throw ConfigError("num_passes", "num_passes must be at least 1.");
  if (config.optimizer().batch_size() == 0) throw ConfigError("optimizer.batch_size", "batch_size must be at least 1.");
  if (!(config.checkpoint().seconds() >= 0)) throw ConfigError("checkpoint.seconds", "seconds must be 0 or more.");
  const proto::DataConfig& data = config.data();
  if (data.train_files().empty()) {
    throw ConfigError("data", "there is no training data. Give --train_data, or train_files in the config.");
  }
  if (!data.test_files().empty() && data.holdout() > 0) {
    throw ConfigError("data.holdout", "holdout and test_files both give the test data. Keep one of them.");
  }
  if (!data.test_files().empty() || data.holdout() > 0) return;
  if (config.has_early_stopping() || config.test_period() > 0) {
    const std::string field = config.has_early_stopping() ? "early_stopping" : "test_period";
    throw ConfigError(field, "{} needs test data. Give --test_data, or hold some out with --set data.holdout=0.1.",
                      field);
  }
}

Input OpenTrainingInput(const proto::TrainerConfig& config, const Network& network) {
  CheckRunSettings(config);
  CheckStepping(config);
  if (config.has_early_stopping()) CheckEarlyStopping(config.early_stopping(), network);
  const proto::DataConfig& data = config.data();
  const bool reread = config.num_passes() > 1 || data.holdout() > 0 || FitReadsInput(data, network.plan());
  return {{data.train_files().begin(), data.train_files().end()}, reread, data};
}

// Equal on two trainers only if they have the same files. Nobody can tell what will come through a pipe.
std::string InputDigest(const Input& input, int rank) {
  std::string text;
  for (const Input::File& file : input.files())
    text += file.pipe ? fmt::format("pipe {},", rank) : fmt::format("{} {},", file.size, input.Fingerprint(file));
  return fmt::format("{:016x}", Hash(text));
}

// The first trainer whose note is not the first one's, or 0.
Index FirstToDiffer(const Notes& notes) {
  const auto other = std::ranges::find_if(notes, [&](const std::string& note) { return note != notes[0]; });
  return other == notes.end() ? 0 : other - notes.begin();
}

}  // namespace

Job::Job(const proto::TrainerConfig& config)
    : config_(config),
      network_(config.model(), config.optimizer(), MakeSchema(config.data())),
      train_input_(OpenTrainingInput(config, network_)) {
  const auto& files = config.data().test_files();
  if (!files.empty())
    test_input_.emplace(std::vector<std::string>(files.begin(), files.end()), /*reread=*/true, config.data());
}

void Job::Join(Cluster& cluster) {
  cluster_ = &cluster;
  test_share_ = cluster.share();
  if (crew().size() == 1) return;
  const Notes train = crew().Gather(InputDigest(train_input_, crew().rank()));
  const Notes test = crew().Gather(test_input_ ? InputDigest(*test_input_, crew().rank()) : "");
  if (const auto without = std::ranges::count(test, ""); without > 0 && without < crew().size()) {
    throw UserError("only some of the trainers have test data. Give it to all, or to none.");
  }
  // Test files that all have are divided even so, or each record would count once for each trainer.
  if (test_input_ && FirstToDiffer(test) == 0) test_share_.own_files = false;
  if (config_.cluster().own_files()) {
    own_files_ = train;
  } else if (const Index other = std::max(FirstToDiffer(train), FirstToDiffer(test)); other > 0) {
    throw UserError(
        "trainers 0 and {} have different data files, or a pipe. Give all the same files, or if each has its own, add "
        "--set cluster.own_files=true.",
        other);
  }
}

BatchReader Job::ReadTraining(const Fitted& fitted, ReadOptions options) const {
  options.batch_size = config_.optimizer().batch_size();
  options.seed = config_.seed();
  options.share = cluster_->share();
  return {config_.data(), network_.plan(), fitted, train_input_, std::move(options)};
}

BatchReader Job::ReadTest(const Fitted& fitted) const {
  const auto purpose = test_input_ ? ReadOptions::Purpose::kTest : ReadOptions::Purpose::kHoldout;
  return {config_.data(),
          network_.plan(),
          fitted,
          test_input_ ? *test_input_ : train_input_,
          {.purpose = purpose,
           .batch_size = config_.optimizer().batch_size(),
           .seed = config_.seed(),
           .share = test_share_}};
}

void ReadFirstBatch(BatchReader& reader, std::string_view kind, Batch& batch) {
  if (!reader.Next(batch)) throw UserError("the {} data has no examples.", kind);
}

}  // namespace pt
