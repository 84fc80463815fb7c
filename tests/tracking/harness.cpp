#include "tests/tracking/harness.h"

#include <algorithm>
#include <utility>

#include "tests/programs/reducers.h"

namespace weir::test {

void Harness::play(const Callback& body) {
  start_all({program<CounterV1>()});
  run([&] {
    ApplicationBuilder builder;
    builder.options.name = "sender";
    sender_ = start(builder);
    body();
    sender_.reset();
  });
  EXPECT_EQ(failures() + errors(), "");
  EXPECT_EQ(divergences(), 0U);
}

ApplicationBuilder Harness::listener(ConsumerSettings settings, OnNote::Body body) {
  if (settings.name.empty()) settings.name = "c";
  ApplicationBuilder builder;
  builder.consumer(std::move(settings));
  return builder.add(OnNote{[this, body = std::move(body)](const Note& note, Context& context) {
    seen.push_back(note.text);
    if (body) body(note, context);
  }});
}

ApplicationBuilder Harness::responder(ConsumerSettings settings, OnOrder::Body body) {
  if (settings.name.empty()) settings.name = "c";
  ApplicationBuilder builder;
  builder.consumer(std::move(settings));
  return builder.add(OnOrder{[this, body = std::move(body)](const Order& order, Context& context) {
    seen.push_back(order.text);
    return body ? body(order, context) : order.text;
  }});
}

Application Harness::start(ApplicationBuilder builder) {
  builder.options.log = [this](const std::string& line) { lines.push_back(line); };
  builder.options.trace = [this](const TrackingEvent& event) { trace.push_back(event); };
  return must(Application::start(connect(), builder));
}

void Harness::send(Message message) {
  EXPECT_TRUE(must(sender().publish(std::move(message)).get()).stored());
}

void Harness::note(const Texts& texts) {
  for (const std::string& text : texts) send(message_of(Note{text}));
}

Texts Harness::numbers(std::size_t count) {
  Texts texts;
  while (texts.size() < count) texts.push_back(std::to_string(texts.size()));
  return texts;
}

ConsumerInfo Harness::consumer(const std::string& name, Log log) {
  for (const ConsumerInfo& info : must(client().consumers(std::string(stream_of(log))))) {
    if (info.name == name) return info;
  }
  throw std::runtime_error("there is no consumer " + name);
}

Texts Harness::consumer_names(Log log) {
  Texts names;
  for (const ConsumerInfo& info : must(client().consumers(std::string(stream_of(log))))) {
    names.push_back(info.name);
  }
  return names;
}

std::uint64_t Harness::position(Log log) {
  return std::ranges::min(consumer("c", log).positions).value;
}

std::vector<StoredMessage> Harness::stored(Log log) {
  return must(client().fetch({.stream = std::string(stream_of(log))}).get());
}

Texts Harness::echoes() {
  Texts texts;
  for (const StoredMessage& each : stored(Log::event)) {
    if (const auto echo = payload_of<Echo>(each.message)) texts.push_back(echo->text);
  }
  return texts;
}

std::vector<HandlerFailure> Harness::reported() {
  std::vector<HandlerFailure> all;
  for (const StoredMessage& each : stored(Log::error)) {
    all.push_back(payload_of<HandlerFailure>(each.message).value());
  }
  return all;
}

std::vector<TrackingEvent> Harness::steps(Step step) const {
  std::vector<TrackingEvent> found = trace;
  std::erase_if(found, [step](const TrackingEvent& event) { return event.step != step; });
  return found;
}

Counts Harness::batch_sizes() const {
  Counts sizes;
  for (const TrackingEvent& event : steps(Step::fetched)) {
    if (event.count > 0) sizes.push_back(event.count);
  }
  return sizes;
}

}  // namespace weir::test
