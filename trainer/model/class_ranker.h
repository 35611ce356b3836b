#pragma once

#include "trainer/data/fitted.h"
#include "trainer/model/layer.h"

namespace pt {

// Ranks all the classes of one layer, from a copy of their rows. A sharded table may not fit in this process, so it is
// pulled part by part for each batch.
class ClassRanker {
 public:
  ClassRanker(const LossLayer::Classes& classes, const ModelSpec& spec, const Fitted& fitted, ParameterStore& store,
              Device& device);

  // If `linked`, the scores are those that `infer` prints.
  MatrixOf<const Ranked> Top(Tape& tape, Value head, Index k, bool linked = false);

 private:
  void Load(Index first, Index count);
  MatrixOf<Ranked> TopOfParts(Tape& tape, Value head, Index k);

  LossLayer::Classes classes_;
  const ModelSpec& spec_;
  const Fitted& fitted_;
  ParameterStore& store_;
  bool in_parts_;
  // The rest hold the classes that were loaded last.
  Tape loaded_;
  Workspace workspace_;
  Value rows_ = nullptr;
  // bias + ln q; null if the layer has neither.
  Value offsets_ = nullptr;
};

}  // namespace pt
