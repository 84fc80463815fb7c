#include "core/client/subscribers.h"

#include <fmt/core.h>

#include <utility>

#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::client {
namespace {

/// Whether the node had no room for the request, which has then changed nothing.
bool refused_for_now(const wire::ResponseBody& response) {
  const auto* error = std::get_if<Error>(&response);
  return error != nullptr && error->code == ErrorCode::overloaded;
}

Result<std::vector<Message>> messages_of(const wire::ResponseBody& response, std::string& partial) {
  const auto* received = std::get_if<wire::Received>(&response);
  if (received == nullptr || received->ended) {
    const Error why = received != nullptr ? *received->ended : routing::failure_of(response);
    return fail(why.code, fmt::format("the subscription has ended: {}", why.message));
  }
  partial.append(received->messages.view());
  std::size_t whole = 0;
  while (partial.size() - whole >= sizeof(std::uint32_t) &&
         wire::end_of_message(partial, whole) <= partial.size()) {
    whole = wire::end_of_message(partial, whole);
  }
  std::vector<Message> messages;
  if (whole == 0) return messages;
  const Bytes run = Bytes(std::exchange(partial, partial.substr(whole))).slice(0, whole);
  for (Decoder decoder(run); !decoder.at_end();) {
    decoder(messages.emplace_back());
    if (decoder.failed()) return fail(undecodable_answer());
  }
  return messages;
}

}  // namespace

void Subscribers::open(const SubscribeOptions& options, Completion<Opened> done) {
  if (const Result<void> valid = routing::check_subscription(options.filters, options.share);
      !valid) {
    return fail_later(environment_.tasks, std::move(done), valid.error());
  }
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.await_map(*begun.first, {},
                        [this, options, begun] { attempt(*begun.first, options, begun.second); });
}

void Subscribers::attempt(Operation& operation, const SubscribeOptions& options,
                          const Completion<Opened>& finish) {
  const SubscriptionId id(environment_.random.next());
  const std::string address = cluster_.home();
  const routing::Link::Handler answered =
      operation.guard([=, this, &operation](wire::ResponseBody& response) {
        if (auto* subscribed = std::get_if<wire::Subscribed>(&response)) {
          poll(id, *(subscribers_[id] = std::make_unique<Subscriber>(environment_, address,
                                                                     cluster_.losses(address))));
          return finish(Opened{id, std::move(subscribed->behind)});
        }
        if (routing::worth_retrying(response)) cluster_.leave_home(address);
        operation.retry_or_fail(response,
                                [=, this, &operation] { attempt(operation, options, finish); });
      });
  cluster_.call(
      address, wire::Subscribe{id, cluster_.namespace_name(), options.filters, options.share},
      lifetime_.guard([this, id, address, answered](wire::ResponseBody& response) {
        answered(response);
        // The subscriber is gone. Left on the node, its subscription would swallow a share of its
        // group's messages.
        if (std::holds_alternative<wire::Subscribed>(response) && !subscribers_.contains(id)) {
          unsubscribe(address, id);
        }
      }),
      routing::Link::Patience::brief);
}

void Subscribers::poll(SubscriptionId id, Subscriber& subscriber) {
  cluster_.call(subscriber.address, wire::Receive{id},
                subscriber.polls.guard([this, id, &subscriber](wire::ResponseBody& response) {
                  on_polled(id, subscriber, response);
                }));
}

void Subscribers::on_polled(SubscriptionId id, Subscriber& subscriber,
                            const wire::ResponseBody& response) {
  if (refused_for_now(response)) {
    return subscriber.polls.back_off([this, id, &subscriber] { poll(id, subscriber); });
  }
  subscriber.polls.note_progress();
  Result<std::vector<Message>> messages = messages_of(response, subscriber.partial);
  if (messages && messages->empty()) return poll(id, subscriber);
  if (messages) {
    subscriber.arrived = std::move(*messages);
  } else {
    subscriber.ended = messages.error();
    // Unless the connection was lost meanwhile, the node may still have the subscription.
    if (cluster_.losses(subscriber.address) == subscriber.losses)
      unsubscribe(subscriber.address, id);
  }
  if (subscriber.receiver) hand_over(id, subscriber);
}

void Subscribers::receive(SubscriptionId id, Duration wait, Completion<std::vector<Message>> done) {
  Subscriber& subscriber = *subscribers_.at(id);
  if (subscriber.receiver) {
    return fail_later(environment_.tasks, std::move(done),
                      {ErrorCode::invalid_argument, "the subscription has a receive open already"});
  }
  subscriber.receiver = std::move(done);
  const bool ready = subscriber.ended || !subscriber.arrived.empty();
  subscriber.wait.set(ready ? Duration() : bounded_wait(wait),
                      [this, id, &subscriber] { hand_over(id, subscriber); });
}

void Subscribers::hand_over(SubscriptionId id, Subscriber& subscriber) {
  subscriber.wait.cancel();
  const Completion<std::vector<Message>> done = std::exchange(subscriber.receiver, nullptr);
  if (subscriber.ended) return done(fail(*subscriber.ended));
  if (cluster_.losses(subscriber.address) != subscriber.losses) {
    // The subscriber had no open poll that could have reported the lost connection.
    subscriber.ended =
        Error{ErrorCode::unavailable,
              fmt::format("the subscription has ended: its connection to {} was lost",
                          subscriber.address)};
  } else if (!subscriber.arrived.empty()) {
    poll(id, subscriber);
  }
  done(std::exchange(subscriber.arrived, {}));
}

void Subscribers::unsubscribe(const std::string& address, SubscriptionId id) {
  cluster_.call(address, wire::Unsubscribe{id},
                lifetime_.guard([=, this](wire::ResponseBody& response) {
                  // Left on its node, the subscription would swallow its share of a group's
                  // messages.
                  if (refused_for_now(response)) {
                    routing::Retry& retry = farewells_.try_emplace(id, environment_).first->second;
                    retry.back_off([=, this] { unsubscribe(address, id); });
                  } else {
                    farewells_.erase(id);
                  }
                }));
}

void Subscribers::close(SubscriptionId id) {
  const auto closed = subscribers_.extract(id);
  if (!closed) return;
  const Subscriber& subscriber = *closed.mapped();
  if (!subscriber.ended) unsubscribe(subscriber.address, id);
  if (subscriber.receiver)
    subscriber.receiver(fail(ErrorCode::closed, "the subscription was closed"));
}

void Subscribers::abandon(const Error& why) {
  lifetime_.renew();
  farewells_.clear();
  for (const auto& [id, subscriber] : std::exchange(subscribers_, {})) {
    if (subscriber->receiver) subscriber->receiver(fail(why));
  }
}

}  // namespace weir::client
