#pragma once

#include <map>
#include <optional>

#include "trainer/checkpoint/manifest.h"
#include "trainer/checkpoint/safetensors.h"
#include "trainer/data/fitted.h"
#include "trainer/data/read_plan.h"

namespace pt {

// A model directory, mapped into memory. Nothing is read from it unchecked.
class SavedModel {
 public:
  enum class Parts {
    // A large model is checked as it is read, so any use of it may find damage.
    kInference,
    // With the training folder, unless that has been deleted. Every file is checked at once.
    kAll,
  };

  // Throws DamagedModel, naming the file.
  SavedModel(std::filesystem::path directory, Parts parts);

  const std::filesystem::path& directory() const { return directory_; }
  const proto::Manifest& manifest() const { return manifest_; }
  // Set if the training folder was read.
  const std::optional<proto::TrainingState>& state() const { return state_; }

  proto::TrainerConfig Config() const;
  // Matched to `plan` by the names of its tables and samplers.
  Fitted FittedFor(const ReadPlan& plan) const;
  // Of a file that the manifest lists. They hold as long as this does.
  TensorFile Tensors(const std::string& name) const { return {File(name), TensorFile::Checking::kOnGet}; }
  // The caller must check what it reads of these.
  TensorFile UncheckedTensors(const std::string& name) const { return {File(name), TensorFile::Checking::kByReader}; }

  // As CheckedFile's, for every file.
  void ThrowIfWrittenTo() const {
    for (const auto& [name, file] : files_) file.ThrowIfWrittenTo();
  }

 private:
  const CheckedFile& File(const std::string& name) const;
  void ParseText(const std::string& name, google::protobuf::Message& message) const;

  std::filesystem::path directory_;
  proto::Manifest manifest_;
  // Of the checksums' own file.
  std::vector<std::uint64_t> root_checksums_;
  std::map<std::string, CheckedFile> files_;
  std::optional<proto::TrainingState> state_;
};

}  // namespace pt
