#include "sim/faults/taint.h"

#include <string>

namespace weir::sim {
namespace {

class Fallible final : public Program {
 public:
  Fallible(std::shared_ptr<const Program> inner, Tampering tampering)
      : inner_(std::move(inner)), tampering_(std::move(tampering)) {}

  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    flip(state);
    Result<Transition> next = inner_->apply(state, command);
    if (next && next->state && tampering_.miscomputes()) {
      // To a register, a token that nobody has written.
      next->state->append("999999999 ");
      next->result = "999999999";
    }
    return next;
  }

  [[nodiscard]] Fingerprint fingerprint() const override { return inner_->fingerprint(); }
  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return inner_->command_key(command);
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return inner_->query_key(query);
  }
  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view query) const override {
    flip(state);
    return inner_->query(state, query);
  }
  [[nodiscard]] bool succeeds(const Fingerprint& earlier) const override {
    return inner_->succeeds(earlier);
  }
  [[nodiscard]] Result<std::string> migrate(std::string_view state) const override {
    return inner_->migrate(state);
  }
  [[nodiscard]] Result<std::string> rescue(std::uint32_t version,
                                           std::string_view state) const override {
    return inner_->rescue(version, state);
  }
  [[nodiscard]] Result<std::string> upgrade_command(std::string_view command) const override {
    return inner_->upgrade_command(command);
  }
  [[nodiscard]] Result<std::string> upgrade_query(std::string_view query) const override {
    return inner_->upgrade_query(query);
  }
  [[nodiscard]] Result<std::string> downgrade_result(std::string_view result) const override {
    return inner_->downgrade_result(result);
  }
  [[nodiscard]] Result<std::string> downgrade_answer(std::string_view answer) const override {
    return inner_->downgrade_answer(answer);
  }

 private:
  void flip(StateBytes state) const {
    if (!state || state->size() < 2 || !tampering_.flips_state()) return;
    // In a register, the last digit of its token.
    const_cast<char&>((*state)[state->size() - 2]) ^= 1;
  }

  std::shared_ptr<const Program> inner_;
  Tampering tampering_;
};

}  // namespace

std::shared_ptr<const Program> fallible(std::shared_ptr<const Program> program,
                                        Tampering tampering) {
  return std::make_shared<Fallible>(std::move(program), std::move(tampering));
}

void Taint::restart(NodeId node) {
  std::erase_if(replicas_, [node](const auto& replica) { return replica.first == node; });
}

bool Taint::passes(NodeId node, const trace::Event& event) {
  if (applying_.empty() && digests_.empty()) return true;
  return std::visit(
      [&]<class Event>(const Event& specific) {
        if constexpr (std::is_same_v<Event, trace::Applied>) {
          const std::pair replica(node, specific.group);
          if (applying_.erase(node) > 0 || digests_.contains(specific.digest)) {
            replicas_.insert(replica);
          }
          if (replicas_.contains(replica)) digests_.insert(specific.digest);
        } else if constexpr (std::is_same_v<Event, trace::ReplicaChanged>) {
          if (specific.step == trace::ReplicaStep::installing_image) {
            replicas_.erase({node, specific.group});
          }
        }
        if constexpr (requires { specific.index, specific.group; }) {
          return !replicas_.contains({node, specific.group});
        }
        return true;
      },
      event);
}

}  // namespace weir::sim
