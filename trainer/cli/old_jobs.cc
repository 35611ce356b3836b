#include "trainer/cli/old_jobs.h"

#include <absl/cleanup/cleanup.h>
#include <glog/logging.h>

#include "trainer/base/files.h"
#include "trainer/checkpoint/save_directory.h"
#include "trainer/cli/config_flags.h"
#include "trainer/config/resolve.h"
#include "trainer/legacy/data_files.h"
#include "trainer/legacy/old_config.h"
#include "trainer/legacy/old_weights.h"

namespace pt {
namespace {

legacy::TranslationOptions TranslationOptionsOf(const Flags& flags) {
  using Purpose = legacy::TranslationOptions::Purpose;
  const std::map<std::string, Purpose> purposes = {{"check", Purpose::kCheck},
                                                   {"checkgrad", Purpose::kCheckGradients},
                                                   {"import", Purpose::kImport},
                                                   {"make_diagram", Purpose::kImport},
                                                   {"dump_config", Purpose::kImport}};
  const Purpose purpose = flags.old.test                     ? Purpose::kTest
                          : purposes.contains(flags.command) ? purposes.at(flags.command)
                                                             : Purpose::kTrain;
  return {purpose, flags.old.test ? flags.config.test_data : flags.config.train_data, flags.config.input_types,
          flags.old.remote};
}

}  // namespace

JobConfig::JobConfig(const Flags& flags) : flags_(flags), old_(legacy::ReadOldConfig(flags.config.file)) {
  const ConfigFlags& given = flags.config;
  if (old_) {
    translation_ = legacy::Translate(*old_, given.file, TranslationOptionsOf(flags));
    loaded_.config = translation_.config;
    loaded_.places.Record("", given.file);
    if (flags.old.test) config().mutable_data()->clear_train_list_file();
    if (flags.old.test && !config().data().has_test_list_file() && translation_.config.data().has_train_list_file()) {
      config().mutable_data()->set_test_list_file(translation_.config.data().train_list_file());
    }
    for (const std::string& assignment : given.overrides) ApplyOverride(assignment, config(), &loaded_.places);
  } else if (flags.command == "import" || !given.input_types.empty()) {
    throw UserError("{} is not a config of PaddlePaddle 0.9 to 0.11, which {} is for.", given.file,
                    flags.command == "import" ? "import" : "--input_types");
  } else {
    loaded_ = LoadConfig(given.file, given.overrides);
  }
  ApplyConfigFlags(given, loaded_);
  // An imported config keeps naming its lists, which may change.
  if (flags.command != "import") legacy::ExpandDataFiles(config());
}

JobConfig::~JobConfig() {
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove_all(temporary_, ignored);
}

std::filesystem::path JobConfig::TemporaryPath(const std::string& name) {
  if (temporary_.empty()) {
    std::string path = std::filesystem::temp_directory_path() / "paddle_trainer.XXXXXX";
    if (mkdtemp(path.data()) == nullptr) throw Error("cannot make a directory in TMPDIR.");
    temporary_ = path;
  }
  std::filesystem::remove_all(temporary_ / name);
  return temporary_ / name;
}

std::string JobConfig::PassDirectory(int pass) const {
  return std::filesystem::path(loaded_.config.save_dir()) / CheckpointId::EndOf(pass).Name();
}

std::string JobConfig::Readable(const std::string& path) {
  // A test is of the config's network, which need not be the one that was trained. A warm start reads a model of this
  // program itself, with its optimizer state, and draws what is missing at random.
  const bool converts = flags_.old.test || flags_.old.if_missing == legacy::IfMissing::kZero;
  if (!old_ || !(converts || legacy::HoldsOldWeights(path))) return path;
  LOG(INFO) << "Loading parameters from " << path;
  const std::filesystem::path model = TemporaryPath("model");
  // The model's checksum is part of the run, so it must not depend on settings such as the number of passes.
  legacy::Translation bare = {.pieces = translation_.pieces};
  *bare.config.mutable_data() = config().data();
  *bare.config.mutable_model() = config().model();
  bare.config.mutable_optimizer()->set_batch_size(config().optimizer().batch_size());
  bare.config.set_seed(config().seed());
  legacy::ImportWeights(old_->model_config(), bare, path, flags_.old.if_missing, model);
  return model;
}

void JobConfig::Prepare() {
  if (flags_.old.test_period > 0 && (!config().data().test_files().empty() || config().data().holdout() > 0)) {
    config().set_test_period(flags_.old.test_period);
  }
  if (!translation_.made_up_data.empty() && config().data().train_files().empty()) {
    config().mutable_data()->add_train_files(TemporaryPath("made_up.tsv"));
    WriteWholeFile(config().data().train_files(0), translation_.made_up_data);
  }
  if (const int first = flags_.old.start_pass.value_or(old_ ? old_->start_pass() : 0);
      first > 0 && flags_.command == "train") {
    const std::string before = PassDirectory(first - 1);
    config().set_num_passes(first + config().num_passes());
    if (flags_.old.saves && !std::filesystem::exists(std::filesystem::path(before) / kManifestFile)) {
      throw UserError(
          "--start_pass goes on with a run of this program, and {0} is not a pass of one. To start from old weights, "
          "give --init_model_path={0} and a new --save_dir instead.",
          before);
    }
  }
  if (flags_.command == "train" && std::filesystem::is_directory(config().save_dir())) {
    for (const auto& entry : std::filesystem::directory_iterator(config().save_dir())) {
      if (!entry.path().filename().string().starts_with("pass-") || !std::filesystem::exists(entry.path() / "done"))
        continue;
      throw UserError(
          "{} holds passes of the old program. Choose another --save_dir; --init_model_path={} starts from one of "
          "them.",
          config().save_dir(), entry.path().string());
    }
  }
  if (config().has_init_model_path()) config().set_init_model_path(Readable(config().init_model_path()));
  if (old_ && old_->model_config().parameters().empty()) config().clear_init_model_path();
  if (flags_.command != "check") return;
  for (const std::string& note : translation_.notes) LOG(WARNING) << note;
}

void JobConfig::Test(ConfigPlaces& places) {
  std::vector<std::string> models;
  if (!flags_.old.model_list.empty()) {
    models = legacy::ReadListFile(flags_.old.model_list);
  } else if (config().has_init_model_path()) {
    models = {config().init_model_path()};
  } else if (flags_.old.test_pass >= 0) {
    for (int pass = flags_.old.test_pass;
         models.empty() || (std::cmp_less(pass, config().num_passes()) && std::filesystem::exists(PassDirectory(pass)));
         ++pass) {
      models.push_back(PassDirectory(pass));
    }
  } else {
    throw UserError("--job=test needs --init_model_path, --model_list or --test_pass.");
  }
  ScoringOptions options = flags_.scoring;
  options.inputs.assign(config().data().test_files().begin(), config().data().test_files().end());
  if (options.inputs.empty()) throw UserError("--job=test needs test data, in the config or as --test_data.");
  if (config().data().has_pipe_command())
    options.overrides = {"data.pipe_command=" + TextLiteral(config().data().pipe_command())};
  LOG_IF(INFO, !old_) << "The config gives only the test files. The slots, layers and metrics are the saved model's.";
  for (const std::string& model : models) {
    options.model = Readable(model);
    RunTest(options, places);
  }
}

void JobConfig::Import() {
  const std::filesystem::path output = flags_.output;
  if (std::filesystem::exists(output) &&
      !(std::filesystem::is_directory(output) && std::filesystem::is_empty(output))) {
    throw UserError("{} exists already. Choose another --output.", output.string());
  }
  legacy::Translation listless = {config(), translation_.pieces};
  listless.config.mutable_data()->clear_train_list_file();
  listless.config.mutable_data()->clear_test_list_file();
  const Network checked(config().model(), config().optimizer(), MakeSchema(listless.config.data()));
  std::string weights = config().init_model_path();
  if (weights.empty() && old_.value().start_pass() > 0) weights = PassDirectory(old_.value().start_pass() - 1);
  const MappedFile file(flags_.config.file);
  if (std::string_view bytes = file.bytes(); !flags_.config.init_model_path && legacy::TakeMergedConfig(bytes))
    weights = flags_.config.file;

  legacy::Translation translation = {config(), translation_.pieces, "", translation_.notes};
  ResolveConfigPaths(translation.config, std::filesystem::current_path());
  translation.config.clear_save_dir();
  FileSystem& files = LocalFileSystem();
  files.MakeDirectory(output);
  absl::Cleanup undo = [&] { files.Remove(output); };
  if (!weights.empty()) {
    legacy::ImportWeights(old_.value().model_config(), listless, weights, flags_.old.if_missing, output / "model");
    translation.config.set_init_model_path("model");
  }
  WriteWholeFile(output / "config.pbtxt", legacy::FormatTidily(translation));
  std::move(undo).Cancel();
  for (const std::string& note : translation.notes) LOG(WARNING) << note;
  LOG(INFO) << "Wrote " << (output / "config.pbtxt").string() << (weights.empty() ? "" : " and the model beside it")
            << ".";
}

}  // namespace pt
