#pragma once

#include <string>
#include <vector>

#include "proto/data_config.pb.h"
#include "trainer/base/types.h"

namespace pt {

// One slot of a config, with its defaults worked out. It points into that config.
struct SlotSpec {
  std::string name;
  const proto::Slot* config = nullptr;
  std::vector<std::string> columns;
  // Whether its columns hold INDEX:VALUE pairs.
  bool pairs = false;
  // Whether its columns hold words, which a slot of ids takes as a list.
  bool words = false;
  // The slots that a cross combines, or that windows cut up.
  std::vector<int> inputs;
  // Floats in each example, or 0 for ids.
  Index width = 0;
  // Whether its ids have weights.
  bool weighted = false;
  // Whether it has `width` floats for each of any number of steps.
  bool sequence = false;
};

// In the order of the schema. Throws ConfigError for a slot that is not valid.
std::vector<SlotSpec> MakeSlotSpecs(const proto::DataConfig& config);

// Whether a slot of a sequential format takes the one id that an example is about, and not those around it.
bool ReadsFocus(const SlotSpec& slot);

// Whether the slot has a transform that is fitted to the training data.
bool IsFitted(const SlotSpec& slot);

// `slots` and those that their crosses and windows read.
std::vector<bool> WithInputs(const std::vector<SlotSpec>& specs, std::vector<bool> slots);

// Throws a ConfigError at `path` unless the separator is one byte that can serve as one.
void CheckSeparator(const std::string& separator, const std::string& path);

}  // namespace pt
