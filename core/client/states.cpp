#include "core/client/states.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::client {
namespace {

Receipt receipt_of(const wire::Receipt& stored, std::uint32_t partition, bool replayed) {
  const auto* result = std::get_if<std::string>(&stored.result);
  return {result != nullptr, result != nullptr ? *result : std::get<Error>(stored.result).message,
          partition,         stored.sequence.value,
          stored.epoch,      replayed,
          stored.version};
}

Execution execution_of(const routing::WriteOutcome& outcome, std::uint32_t partition) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) return *refused;
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) return *unknown;
  const auto& written = std::get<wire::Written>(outcome);
  // A conflict takes no place in the partition's order.
  const auto* conflict = std::get_if<Error>(&written.receipt.result);
  if (conflict != nullptr && written.receipt.sequence == Sequence()) return Refused{*conflict};
  return receipt_of(written.receipt, partition, written.replayed);
}

Result<void> check_request(const StateRequest& request) {
  if (request.body.size() > wire::kMaxStateCommandBytes) {
    return fail(ErrorCode::too_large,
                fmt::format("a command or query of {} bytes is over the limit of {}",
                            request.body.size(), wire::kMaxStateCommandBytes));
  }
  return request.id ? routing::check_id(*request.id) : Result<void>();
}

}  // namespace

Duration States::time_left(MonotonicTime deadline) const {
  return std::max(deadline - environment_.clock.now(), Duration());
}

Result<const wire::DestinationMap*> States::find(const StateRequest& request) const {
  const wire::DestinationMap* state = cluster_.find(wire::DestinationKind::state, request.state);
  if (state == nullptr) {
    return fail(routing::no_such_destination(wire::DestinationKind::state,
                                             cluster_.namespace_name(), request.state));
  }
  const wire::ProgramBinding& program = *state->program;
  if (request.fingerprint && request.fingerprint != program.current &&
      request.fingerprint != program.previous) {
    return fail(ErrorCode::incompatible,
                fmt::format("the state '{}' runs {}, and this client has {}", request.state,
                            to_string(program.current), to_string(*request.fingerprint)));
  }
  return state;
}

void States::route(Unrouted unrouted) {
  if (const Result<void> valid = check_request(unrouted.request); !valid) {
    return fail_later(environment_.tasks, unrouted.done, valid.error());
  }
  if (unrouted_.empty() && find(unrouted.request)) return dispatch(std::move(unrouted));
  unrouted_.push_back(std::move(unrouted));
  if (unrouted_.size() == 1) confirm_map();
}

void States::confirm_map() {
  // A map counts as confirmed only for the requests that were made before it was asked for.
  const auto begun = operations_.begin<void>(
      time_left(unrouted_.front().deadline),
      [this, covered = unrouted_.size()](const Result<void>& confirmed) {
        const bool final = confirmed || confirmed.error().code != ErrorCode::unavailable;
        for (std::size_t i = 0; !unrouted_.empty(); ++i) {
          Unrouted& next = unrouted_.front();
          const bool known = find(next.request).has_value();
          if (!known && !(final && i < covered) && time_left(next.deadline) > Duration()) {
            return confirm_map();
          }
          // The request stays queued during its callback, so that a request made there queues
          // behind it.
          known || confirmed ? dispatch(std::move(next)) : next.done(fail(confirmed.error()));
          unrouted_.pop_front();
        }
      });
  const auto all_known = [this] {
    return std::ranges::all_of(
        unrouted_, [this](const Unrouted& each) { return find(each.request).has_value(); });
  };
  operations_.with_map_that(*begun.first, all_known, [finish = begun.second] { finish({}); });
}

void States::dispatch(Unrouted unrouted) {
  const StateRequest& request = unrouted.request;
  const Result<const wire::DestinationMap*> found = find(request);
  if (!found) return unrouted.done(fail(found.error()));
  const wire::DestinationMap& state = **found;
  if (!request.key && state.partitions.size() > 1) return ask_key(std::move(unrouted), state);
  const auto index =
      static_cast<std::uint32_t>(request.key ? hash(*request.key) % state.partitions.size() : 0);
  const Fingerprint& program = request.fingerprint ? *request.fingerprint : state.program->current;
  unrouted.done(Routed{{wire::DestinationKind::state, request.state, index},
                       state.partitions[index].route.partition,
                       state.options.receipt_window,
                       encode_string(wire::StateCall{program.version, wire::hash_of(program),
                                                     Bytes(request.body), !request.fingerprint})});
}

void States::ask_key(Unrouted unrouted, const wire::DestinationMap& state) {
  const wire::GetKey question{unrouted.request.fingerprint.value_or(state.program->current),
                              unrouted.is_query, Bytes(unrouted.request.body)};
  const Duration timeout = time_left(unrouted.deadline);
  const auto begun = operations_.begin<std::string>(
      timeout, [this, unrouted = std::move(unrouted)](const Result<std::string>& key) {
        if (!key) return unrouted.done(fail(key.error()));
        Unrouted keyed = unrouted;
        keyed.request.key = *key;
        dispatch(std::move(keyed));
      });
  operations_.ask_nodes(
      *begun.first, state.partitions.front().members, question,
      [finish = begun.second](const Bytes& key) { finish(std::string(key.view())); });
}

void States::execute(StateRequest command, std::function<void(Execution)> done,
                     std::optional<wire::Effect> effect) {
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  auto send = [this, id = command.id, deadline, effect,
               done = std::move(done)](Result<Routed> routed) {
    if (!routed) return done(Refused{routed.error()});
    std::unique_ptr<routing::Producer>& producer = producers_[routed->partition];
    if (!producer) {
      producer = std::make_unique<routing::Producer>(
          environment_, cluster_,
          routing::Producer::Settings{routed->partition, routed->receipt_window, max_in_flight_});
    }
    producer->push({std::move(routed->call), id, deadline,
                    [done, index = routed->place.partition](const routing::WriteOutcome& outcome) {
                      done(execution_of(outcome, index));
                    },
                    effect});
  };
  route({std::move(command), /*is_query=*/false, deadline, std::move(send)});
}

void States::ask(StateRequest request, std::optional<wire::ReceiptQuery> for_receipt,
                 std::function<void(Result<Bytes>, std::uint32_t)> done) {
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  auto send = [this, for_receipt, deadline, done = std::move(done)](Result<Routed> routed) {
    if (!routed) return done(fail(routed.error()), 0);
    wire::Query query{Route{}, Bytes(std::move(routed->call))};
    if (for_receipt) query.body = *for_receipt;
    operations_.long_poll<Bytes>(routed->place, query, Duration(), time_left(deadline),
                                 [done, index = routed->place.partition](Result<Bytes> body) {
                                   done(std::move(body), index);
                                 });
  };
  route({std::move(request), /*is_query=*/true, deadline, std::move(send)});
}

void States::query(StateRequest query, Completion<std::string> done) {
  ask(std::move(query), std::nullopt,
      [done = std::move(done)](const Result<Bytes>& answer, std::uint32_t) {
        answer ? done(std::string(answer->view())) : done(fail(answer.error()));
      });
}

void States::receipt(const std::string& state, const std::string& key, const std::string& id,
                     Completion<std::optional<Receipt>> done) {
  ask({state, {}, key, id}, wire::ReceiptQuery{id},
      [done = std::move(done)](const Result<Bytes>& answer, std::uint32_t partition) {
        if (!answer) return done(fail(answer.error()));
        const auto found = decode<std::optional<wire::Receipt>>(*answer);
        if (!found) return done(fail(undecodable_answer()));
        if (!*found) return done(std::nullopt);
        done(receipt_of(**found, partition, /*replayed=*/true));
      });
}

void States::on_map() {
  for (auto each = producers_.begin(); each != producers_.end();) {
    if (cluster_.find(each->first) != nullptr) {
      (each++)->second->wake();
    } else {
      each->second->abandon({ErrorCode::not_found, "the state has been deleted"});
      each = producers_.erase(each);
    }
  }
}

void States::abandon(const Error& why) {
  for (const Unrouted& each : std::exchange(unrouted_, {})) each.done(fail(why));
  for (const auto& [partition, producer] : producers_) producer->abandon(why);
}

}  // namespace weir::client
