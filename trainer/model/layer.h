#pragma once

#include <span>

#include "trainer/model/pass.h"
#include "trainer/ops/wide.h"

namespace pt {

struct Shape {
  Index width = 0;
  // For a sequence, the slot that has an id for each of its rows. Otherwise -1, and there is a row for each example.
  int steps = -1;
  // The width of the fields that lie side by side in it, or 0 if they differ.
  Index field_width = 0;

  bool sequence() const { return steps >= 0; }
};

using Inputs = std::span<const Value>;

// A layer holds the numbers of its weights and nothing that changes. Its constructor takes a Builder.
class Layer {
 public:
  virtual ~Layer() = default;

  virtual Value Forward(Pass& pass, Inputs inputs) const = 0;
  // Whether, in training, an example's result depends on the other examples of its batch, beyond those of its query.
  virtual bool mixes_examples() const { return false; }
  // Whether it does nothing with a lone input but take its product with a weight.
  virtual bool only_multiplies() const { return false; }
  // Forward, for a value that only such layers read. It may then be in bf16 alone.
  virtual Value ForwardToProducts(Pass& pass, Inputs inputs) const { return Forward(pass, inputs); }
};

// A layer that ends the network. What its Forward returns, the head, goes to the members below.
class LossLayer : public Layer {
 public:
  // One column: each example's loss.
  virtual Value Loss(Pass& pass, Value head) const = 0;
  // What `infer` prints. With a Classes::sampler it has a row for each of the record's own candidates.
  virtual Value Output(Pass& pass, Value head) const = 0;
  // For a layer with a label slot: the scores that its metrics take.
  virtual Value Scores(Pass& /*pass*/, Value head) const { return head; }

  // What a layer scores each class by, with the head as x: link(weight . x + bias + ln q).
  struct Classes {
    enum class Link { kNone, kSoftmax, kSigmoid };

    int table = -1;
    int weight = -1;
    int bias = -1;
    int sampler = -1;
    int label_lookup = -1;
    // The weight's rows are given a length of 1 first.
    bool unit_rows = false;
    Link link = Link::kNone;
    // Without it a sampled class's score has no ln q.
    bool adds_noise = true;
  };

  // A loss layer has classes, or a label slot, or neither.
  const Classes& classes() const { return classes_; }
  bool has_classes() const { return classes_.table >= 0; }
  int label_slot() const { return label_slot_; }

 protected:
  Classes classes_;
  int label_slot_ = -1;
};

}  // namespace pt
