#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "core/partition/context.h"

namespace weir::partition {

/// Has one question to a donor open at a time. Silence counts as `Absent`.
class Asker {
 public:
  using Handler = std::function<void(Donation&)>;

  Asker(const Context& context, GroupId group)
      : context_(context), group_(group), token_(context.environment.random.next()) {}

  void ask(Address donor, decltype(Question::body) body, Handler handler) {
    open_ = Open{donor.node, context_.now(), std::move(handler)};
    context_.transport.send(donor.node, {group_, donor.group, Question{++token_, std::move(body)}});
  }

  void receive(Donation donation) {
    if (open_ && donation.token == token_) std::exchange(open_, std::nullopt)->handler(donation);
  }

  void cancel() { open_.reset(); }

  void tick() {
    if (open_ && (context_.now() - open_->asked > context_.link_timeout ||
                  !context_.transport.reaches(open_->donor))) {
      context_.tracer.probe(Probe::donor_fell_silent);
      receive({token_, Absent{}});
    }
  }

 private:
  struct Open {
    NodeId donor;
    MonotonicTime asked;
    Handler handler;
  };

  const Context& context_;
  GroupId group_;
  Token token_;
  std::optional<Open> open_;
};

}  // namespace weir::partition
