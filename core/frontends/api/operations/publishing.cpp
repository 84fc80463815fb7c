// Publishes, and live subscriptions.

#include <fmt/core.h>

#include <ranges>
#include <utility>

#include "core/base/lines.h"
#include "core/frontends/api/routes.h"
#include "core/node/clients/access.h"
#include "core/routing/topics.h"

namespace weir::api {
namespace {

using detail::JsonValue;

struct Outgoing {
  Message message;
  std::optional<When> when;
};

/// "NAME=VALUE" each, as on the command line.
std::vector<Header> headers_in_query(const Fields& fields) {
  std::vector<Header> headers;
  for (const std::string& text : fields.texts("header")) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) reject("a 'header' is NAME=VALUE");
    headers.push_back({text.substr(0, equals), text.substr(equals + 1)});
  }
  return headers;
}

/// An object of names and values, or a list as messages are shown with.
void add_headers(const JsonValue& given, std::vector<Header>& headers) {
  if (given.kind != JsonValue::Kind::array && given.kind != JsonValue::Kind::object)
    reject("'headers' must be a list or an object");
  for (const JsonValue& each : given.items) {
    if (given.kind == JsonValue::Kind::object) {
      if (!each.items.empty()) reject("a header's value must be a string");
      headers.push_back({each.name, each.kind == JsonValue::Kind::null ? std::nullopt
                                                                       : std::optional(each.text)});
      continue;
    }
    const Fields header(each);
    std::optional<std::string> name = header.bytes("name");
    if (!name) reject("a header in a list needs a 'name'");
    header.expect_only("name name_base64 value value_base64");
    headers.push_back({std::move(*name), header.bytes("value")});
  }
}

/// Changes what `fields` names, and keeps the rest.
void amend(Outgoing& outgoing, const Fields& fields, const Config& config) {
  Message& message = outgoing.message;
  if (auto topic = fields.text("topic")) message.topic = std::move(*topic);
  if (auto key = fields.bytes("key")) message.key = std::move(key);
  if (const auto partition = fields.number<std::uint32_t>("partition"))
    message.partition = partition;
  if (auto type = fields.text("type")) tracking::set_header(message, kTypeHeader, std::move(*type));
  if (auto when = read_when(fields, config)) outgoing.when = std::move(when);
}

void amend_from_batch(Outgoing& outgoing, const JsonValue& item, const Config& config) {
  if (item.kind != JsonValue::Kind::object) reject("it must be an object");
  const Fields fields(item);
  // The last two are taken and ignored, so that what was read can be published again.
  fields.expect_only(
      "topic payload payload_base64 value key key_base64 id id_base64 headers type partition delay "
      "at "
      "offset timestamp");
  Message& message = outgoing.message;
  message.payload = fields.bytes("payload");
  if (const JsonValue* value = fields.find("value"); value != nullptr && !message.payload)
    detail::append_json(message.payload.emplace(), *value);
  if (auto id = fields.bytes("id")) message.id = std::move(id);
  if (const JsonValue* headers = fields.find("headers")) add_headers(*headers, message.headers);
  amend(outgoing, fields, config);
  if (message.topic.empty()) reject("'topic' is required");
}

/// `fill` makes the message of each number, from 1, out of a copy of the pattern.
std::vector<Outgoing> many(const Outgoing& pattern, std::size_t count, auto fill) {
  // A small request could otherwise stand for a great deal.
  constexpr std::size_t kMaxRepeatedBytes = std::size_t{16} << 20U;
  if (count > kMaxItems)
    throw Stop({ErrorCode::too_large, fmt::format("a request has at most {} messages", kMaxItems)});
  if (count * (routing::message_bytes(pattern.message) + pattern.message.topic.size() +
               pattern.message.id.value_or("").size() +
               pattern.message.headers.size() * sizeof(Header)) >
      kMaxRepeatedBytes) {
    throw Stop({ErrorCode::too_large, "what the query gives to each message comes to over 16MiB"});
  }
  if (pattern.when && std::holds_alternative<Cron>(*pattern.when))
    reject("'cron' is for one message");
  std::vector<Outgoing> all(count, pattern);
  for (std::size_t number = 1; number <= count; ++number) {
    Outgoing& each = all[number - 1];
    if (each.message.id) *each.message.id += fmt::format(":{}", number);
    try {
      fill(each, number);
    } catch (const Stop& stop) {
      reject(fmt::format("message {}: {}", number, stop.why.message));
    }
  }
  return all;
}

std::vector<Outgoing> from_lines(const Outgoing& pattern, std::string_view body) {
  if (has_wide_mark(body)) reject("the body is UTF-16 or UTF-32; send UTF-8");
  if (body == kByteOrderMark) body = {};
  // Where lines end in line feeds, a carriage return within one is data.
  const char ending = body.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<std::string_view> lines;
  while (!body.empty() && lines.size() <= kMaxItems) {
    const std::string_view line = body.substr(0, body.find(ending));
    body.remove_prefix(std::min(line.size() + 1, body.size()));
    lines.push_back(bare_line(line));
  }
  return many(pattern, lines.size(), [&](Outgoing& each, std::size_t number) {
    each.message.payload = lines[number - 1];
  });
}

std::vector<Outgoing> from_batch(const Outgoing& pattern, std::string_view body,
                                 const Config& config) {
  const Result<JsonValue> parsed = detail::parse_json(body, tools::kMaxJsonValues);
  const JsonValue* list = parsed ? Fields(*parsed).find("messages") : nullptr;
  if (list == nullptr || list->kind != JsonValue::Kind::array) {
    reject(fmt::format(
        R"(give ?topic=, or else a body such as {{"messages": [{{"topic": "a", "payload": "b"}}]}}{})",
        parsed || body.empty() ? "" : "; " + parsed.error().message));
  }
  Fields(*parsed).expect_only("messages next missed");
  return many(pattern, list->items.size(), [&](Outgoing& each, std::size_t number) {
    amend_from_batch(each, list->items[number - 1], config);
  });
}

/// What became of one message.
struct Sent {
  Json result = Json::object();
  std::optional<Problem> problem{};
};

Sent sent_as(const Result<Acknowledgement>& published) {
  if (!published) return {.problem = published.error()};
  Tally tally;
  Json copies = Json::array();
  for (const Copy& copy : published->copies) {
    if (std::holds_alternative<Stored>(copy.outcome)) {
      tally.succeeded();
      copies.push_back(tools::copy_json(copy));
      continue;
    }
    const auto* refused = std::get_if<Refused>(&copy.outcome);
    const Error& why = refused != nullptr ? refused->error : std::get<Unknown>(copy.outcome).cause;
    const Problem problem(
        {refused != nullptr ? why.code : ErrorCode::unknown_outcome,
         fmt::format("{}/{} {} the message: {}", copy.destination, copy.partition,
                     refused != nullptr ? "refused" : "may or may not have stored", why.message)},
        refused != nullptr ? Fate::refused : Fate::unknown);
    tally.failed(problem);
    copies.push_back(
        {{"name", copy.destination}, {"partition", copy.partition}, {"error", problem.json()}});
  }
  Sent sent{.problem = tally.problem()};
  sent.result["destinations"] = std::move(copies);
  if (published->copies.empty())
    sent.result["warnings"].push_back(
        "no stream or queue is bound to the topic, so nothing was stored");
  if (const auto& why = published->live_failure)
    sent.result["warnings"].push_back("subscribers may have missed the message: " + why->message);
  return sent;
}

void send(Delegate& delegate, Outgoing outgoing, const std::function<void(Sent)>& done) {
  if (!outgoing.when) {
    return delegate.session.publish(
        std::move(outgoing.message),
        [done](const Result<Acknowledgement>& published) { done(sent_as(published)); });
  }
  std::string id = outgoing.message.id.value_or(
      fmt::format("{:016x}", delegate.context.environment.random.next()));
  // Setting a recurring timer again replaces it, which is as safe to repeat.
  if (std::holds_alternative<Cron>(*outgoing.when)) outgoing.message.id.reset();
  delegate.session.part<client::Timers>().order(
      {id, std::move(outgoing.when), std::move(outgoing.message)},
      [id, done](const Result<client::Timers::Due>& due) {
        if (!due || !*due)
          return done({.problem = due ? client::undecodable_answer() : due.error()});
        done({tools::timer_change_json(id, (*due)->replayed ? "replayed" : "scheduled",
                                       (*due)->due)});
      });
}

/// The partitions check this too, but one would refuse a whole batch, which may hold other
/// requests' messages, after others had stored theirs.
Result<void> check(const Call& call, const User* user, const Message& message) {
  const Delegate& delegate = call.delegate;
  return routing::check_message(message, delegate.context.config.limits.max_message_bytes)
      .and_then([&] {
        return user != nullptr && delegate.context.gateway.fresh()
                   ? node::require_publish(*user, delegate.namespace_name, message.topic)
                   : Result<void>();
      });
}

const User* user_of(const Call& call) {
  return must(call.delegate.context.gateway.admit(call.credentials));
}

void send_all(const CallPointer& call, std::vector<Outgoing> all) {
  const User* user = user_of(*call);
  for (std::size_t place = 0; place < all.size(); ++place) {
    if (const Result<void> fit = check(*call, user, all[place].message); !fit)
      throw Stop({fit.error().code, fmt::format("message {}: {}", place + 1, fit.error().message)});
  }
  // Roughly what the sender holds for a message, and its result.
  constexpr std::size_t kBytesOfAPublish = 512;
  for (const Outgoing& each : all) {
    call->claim->add(routing::message_bytes(each.message) + each.message.topic.size() +
                     each.message.headers.size() * sizeof(Header) + kBytesOfAPublish);
  }
  const auto results = std::make_shared<std::vector<std::string>>(all.size());
  const auto tally = std::make_shared<Tally>();
  const Callback one_done = after_calls(all.size() + 1, [call, results, tally] {
    call->reply(list_text("results", *results), tally->problem());
  });
  for (std::size_t place = 0; place < all.size(); ++place) {
    send(call->delegate, std::move(all[place]), [=](Sent sent) {
      sent.problem ? tally->failed(*sent.problem) : tally->succeeded();
      if (sent.problem) sent.result["error"] = sent.problem->json();
      (*results)[place] = tools::text_of(sent.result);
      one_done();
    });
  }
  one_done();
}

void publish(const CallPointer& call) {
  const Fields fields = call->fields();
  const Config& config = call->delegate.context.config;
  Outgoing pattern{{.id = call->id(), .headers = headers_in_query(fields)}};
  std::ranges::copy(call->input->headers, std::back_inserter(pattern.message.headers));
  amend(pattern, fields, config);
  std::string body = std::move(call->input->body);
  if (fields.flag("lines")) {
    pattern.message.topic = fields.required("topic");
    return send_all(call, from_lines(pattern, body));
  }
  if (!fields.text("topic")) return send_all(call, from_batch(pattern, body, config));
  pattern.message.payload = std::move(body);
  must(check(*call, user_of(*call), pattern.message));
  send(call->delegate, std::move(pattern),
       [call](const Sent& sent) { call->reply(tools::text_of(sent.result), sent.problem); });
}

/// Passes a subscription's messages on as server-sent events. The exchange owns it.
class EventSource : public std::enable_shared_from_this<EventSource> {
 public:
  EventSource(CallPointer call, SubscriptionId id) : call_(std::move(call)), id_(id) {}
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  ~EventSource() { call_->delegate.session.subscribers().close(id_); }

  void write(std::string_view events) {
    call_->exchange.stream(events, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->receive();
    });
  }

 private:
  void receive() {
    // Proxies end a response that is silent for long.
    constexpr Duration kHeartbeat = std::chrono::seconds(15);
    call_->delegate.session.subscribers().receive(
        id_, kHeartbeat, [weak = weak_from_this()](const Result<std::vector<Message>>& messages) {
          if (const auto self = weak.lock()) self->pass_on(messages);
        });
  }

  void pass_on(const Result<std::vector<Message>>& messages) {
    const Result<void> user = call_->check_login();
    if (!messages || !user) {
      const Problem problem(user ? messages.error() : user.error(), Fate::refused);
      return call_->exchange.stream(
          fmt::format("event: end\ndata: {}\n\n", tools::text_of({{"error", problem.json()}})),
          nullptr);
    }
    std::string events = messages->empty() ? ":\n\n" : "";
    for (const Message& each : *messages)
      events.append("data: ").append(tools::live_text(each)) += "\n\n";
    write(events);
  }

  CallPointer call_;
  SubscriptionId id_;
};

void subscribe(const CallPointer& call) {
  const Fields fields = call->fields();
  call->delegate.session.subscribers().open(
      {fields.texts("filter"), fields.text("share").value_or("")},
      call->delegate.guard([call](const Result<client::Subscribers::Opened>& opened) {
        if (!opened) return call->fail(Problem(opened.error(), Fate::refused));
        const auto source = std::make_shared<EventSource>(call, opened->id);
        call->exchange.keep(source);
        ++(*call->counts)[{call->operation, 200}];
        call->exchange.begin_stream(
            {200, {}, "text/event-stream", call->head + "X-Accel-Buffering: no\r\n"});
        source->write(fmt::format(
            ": subscribed {}\n\n",
            tools::text_of({{"behind", tools::array_of(opened->behind, tools::node_or_null)}})));
      }));
}

}  // namespace

Routes publishing_routes() {
  return {{"POST", "/v1/publish", "publish", "Publish the body, or many messages",
           "topic key key_base64 id header type partition delay at cron zone lines", "Published",
           publish, Route::Body::raw},
          {"GET", "/v1/subscribe", "subscribe",
           "Get messages as they are published, as server-sent events", "filter:filters! share",
           "Events", subscribe}};
}

}  // namespace weir::api
