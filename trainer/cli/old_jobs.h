// Loading any command's config, and what the configs, weights and flags of PaddlePaddle 0.9 to 0.11 add to a command.
#pragma once

#include "trainer/cli/flags.h"
#include "trainer/config/config.h"

namespace pt {

// The config of --config, translated if it is an old one, with the flags applied.
class JobConfig {
 public:
  explicit JobConfig(const Flags& flags);
  JobConfig(const JobConfig&) = delete;
  JobConfig& operator=(const JobConfig&) = delete;
  ~JobConfig();

  proto::TrainerConfig& config() { return loaded_.config; }
  const ConfigPlaces& places() const { return loaded_.places; }

  // Makes old starting weights and made-up records readable for as long as this lives, and applies --start_pass.
  void Prepare();
  // --job=test
  void Test(ConfigPlaces& places);
  void Import();

 private:
  // `path` itself, or a temporary model that holds its old weights.
  std::string Readable(const std::string& path);
  std::filesystem::path TemporaryPath(const std::string& name);
  std::string PassDirectory(int pass) const;

  const Flags& flags_;
  std::optional<legacy::TrainerConfig> old_;
  legacy::Translation translation_;
  LoadedConfig loaded_;
  std::filesystem::path temporary_;
};

}  // namespace pt
