#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "core/partition/context.h"

namespace weir::partition {

/// Sends requests to a snapshot source, one at a time. A timeout counts as the reply `Absent`.
class TransferClient {
 public:
  using Handler = std::function<void(TransferReply&)>;

  TransferClient(const Context& context, GroupId group)
      : context_(context), group_(group), token_(context.environment.random.next()) {}

  void ask(Address source, decltype(Question::body) body, Handler handler) {
    open_ = Open{source.node, context_.now(), std::move(handler)};
    context_.transport.send(source.node,
                            {group_, source.group, Question{++token_, std::move(body)}});
  }

  void receive(TransferReply transfer_reply) {
    if (open_ && transfer_reply.token == token_)
      std::exchange(open_, std::nullopt)->handler(transfer_reply);
  }

  void cancel() { open_.reset(); }

  void tick() {
    if (open_ && (context_.now() - open_->asked > context_.link_timeout ||
                  !context_.transport.reaches(open_->source))) {
      context_.tracer.probe(Probe::donor_fell_silent);
      receive({token_, Absent{}});
    }
  }

 private:
  struct Open {
    NodeId source;
    MonotonicTime asked;
    Handler handler;
  };

  const Context& context_;
  GroupId group_;
  Token token_;
  std::optional<Open> open_;
};

}  // namespace weir::partition
