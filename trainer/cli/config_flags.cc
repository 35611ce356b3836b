#include "trainer/cli/config_flags.h"

#include <glog/logging.h>

#include <algorithm>

namespace pt {
namespace {

void ApplyDataFlags(const ConfigFlags& flags, LoadedConfig& loaded) {
  if (flags.train_data.empty() && flags.test_data.empty()) return;
  proto::DataConfig& data = *loaded.config.mutable_data();
  const auto was_set = [&](std::string_view path) {
    return std::ranges::any_of(flags.overrides, [&](const std::string& text) { return text.starts_with(path); });
  };
  if (std::ranges::count(flags.train_data, "") > 0) throw UserError("--train_data is empty.");
  if (!flags.train_data.empty()) {
    data.mutable_train_files()->Assign(flags.train_data.begin(), flags.train_data.end());
    data.clear_train_list_file();
  }

  if (flags.test_data.empty() && was_set("data.test_")) return;
  std::vector<std::string> test_files = flags.test_data;
  std::erase(test_files, "");
  LOG_IF(INFO, test_files.empty() && (!data.test_files().empty() || data.has_test_list_file()))
      << "The config's test files are dropped, since "
      << (flags.test_data.empty() ? "they go with its own training files. Give --test_data to evaluate."
                                  : "--test_data is empty.");
  data.clear_test_list_file();
  data.mutable_test_files()->Assign(test_files.begin(), test_files.end());
  if (!test_files.empty() && data.holdout() > 0 && !was_set("data.holdout")) {
    LOG(INFO) << "--test_data takes the place of the config's held-out share, so every training record is trained on.";
    data.clear_holdout();
  }
}

// The sample's settings stand in for the file's own, so they yield to --set.
void UseSample(LoadedConfig& loaded) {
  proto::TrainerConfig& config = loaded.config;
  const proto::Sample& sample = config.sample();
  proto::DataConfig& data = *config.mutable_data();
  const auto from_file = [&](const std::string& path) { return !loaded.places.Find(path).starts_with("--set"); };
  *data.mutable_train_files() = sample.train_files();
  if (data.test_files().empty() && !data.has_test_list_file() && data.holdout() == 0 && from_file("data.test_files")) {
    *data.mutable_test_files() = sample.test_files();
  }
  if (sample.has_batch_size() && from_file("optimizer.batch_size")) {
    config.mutable_optimizer()->set_batch_size(sample.batch_size());
  }
  if (sample.has_num_passes() && from_file("num_passes")) config.set_num_passes(sample.num_passes());
  LOG(INFO) << "Using the config's sample and its settings. Give --train_data for your own data.";
}

void ScaleRates(double rate, proto::OptimizerConfig& optimizer) {
  const double old_rate = optimizer.learning_rate();
  const auto scale = [&](proto::Update& update) {
    if (!update.has_learning_rate() || rate == old_rate) return;
    if (old_rate == 0) throw UserError("--lr cannot scale the other rates from a learning_rate of 0. Use --set.");
    update.set_learning_rate(update.learning_rate() * (rate / old_rate));
  };
  if (optimizer.has_tables()) scale(*optimizer.mutable_tables());
  for (proto::Update& update : *optimizer.mutable_parameters()) scale(update);
  optimizer.set_learning_rate(rate);
}

}  // namespace

void ApplyConfigFlags(const ConfigFlags& flags, LoadedConfig& loaded) {
  proto::TrainerConfig& config = loaded.config;
  const bool has_data =
      !flags.train_data.empty() || !config.data().train_files().empty() || config.data().has_train_list_file();
  if (config.has_sample() && !has_data) UseSample(loaded);
  config.clear_sample();
  ApplyDataFlags(flags, loaded);
  if (flags.save_dir) {
    if (flags.save_dir->empty()) throw UserError("--save_dir is empty.");
    config.set_save_dir(*flags.save_dir);
  }
  if (flags.init_model_path) config.set_init_model_path(*flags.init_model_path);
  if (config.init_model_path().empty()) config.clear_init_model_path();
  if (flags.num_passes) config.set_num_passes(*flags.num_passes);
  if (flags.seed) config.set_seed(*flags.seed);
  if (flags.lr) {
    ScaleRates(*flags.lr, *config.mutable_optimizer());
    loaded.places.Record("optimizer.learning_rate", "--lr");
  }
  if (flags.emb_lr_rate) {
    const double rate = config.optimizer().learning_rate() * *flags.emb_lr_rate;
    config.mutable_optimizer()->mutable_tables()->set_learning_rate(rate);
    loaded.places.Record("optimizer.tables.learning_rate", "--emb_lr_rate");
  }
}

}  // namespace pt
