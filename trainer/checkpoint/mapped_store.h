#pragma once

#include <memory>

#include "trainer/checkpoint/saved_model.h"
#include "trainer/params/parameter_store.h"

namespace pt {

// A store for scoring, whose sparse tables stay in the files of `saved`. It counts as sharded if they take over a third
// of `memory` bytes. Any number of threads may Pull. What it is given must outlive it. Throws UserError unless every
// weight was saved.
std::unique_ptr<ParameterStore> MakeMappedStore(const SavedModel& saved, const ModelSpec& spec, const Fitted& fitted,
                                                std::uint64_t memory);

}  // namespace pt
