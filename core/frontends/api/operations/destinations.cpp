// Creates, lists, changes and deletes streams, queues and states.

#include <utility>

#include "core/base/times.h"
#include "core/client/tools/places.h"
#include "core/client/tools/redrive.h"
#include "core/frontends/api/routes.h"
#include "core/wire/state.h"

namespace weir::api {
namespace {

/// The setting, of options or of an update, stays as it is unless a value is given.
void set(auto& setting, auto given) {
  if (given) setting = std::move(*given);
}

template <class T>
Result<T> whole_number(const std::string& text) {
  return parse_count(text, 0, std::numeric_limits<T>::max()).map([](std::uint64_t number) {
    return static_cast<T>(number);
  });
}

Result<WhenFull> parse_when_full(const std::string& text) {
  if (text == "refuse") return WhenFull::refuse;
  if (text == "drop-oldest") return WhenFull::drop_oldest;
  return fail(ErrorCode::invalid_argument, "it is refuse or drop-oldest");
}

/// For any type of options or of update. `Route::fields` says which fields a request may have.
template <class Settings>
Settings settings_in(const Fields& fields) {
  Settings settings{};
  set(settings.replicas, fields.number<std::uint32_t>("replicas", 1));
  set(settings.receipt_window, fields.limit("receipt_window", parse_positive_duration));
  set(settings.receipt_capacity, fields.limit("receipt_capacity", whole_number<std::uint32_t>));
  if constexpr (requires { settings.name; }) settings.name = fields.required("name");
  if constexpr (requires { settings.partitions; })
    set(settings.partitions, fields.number<std::uint32_t>("partitions", 1));
  if constexpr (requires { settings.segment_bytes; })
    set(settings.segment_bytes, fields.parsed("segment_bytes", parse_size));
  if constexpr (requires { settings.ordered; }) settings.ordered = fields.flag("ordered");
  if constexpr (requires { settings.bindings; }) {
    if (std::vector<std::string> all = fields.texts("bindings");
        !all.empty() || fields.find("bindings") != nullptr)
      settings.bindings = std::move(all);
  }
  if constexpr (requires { settings.retention; }) {
    set(settings.retention, fields.limit("retention", parse_positive_duration));
    set(settings.max_bytes, fields.limit("max_bytes", parse_size));
  }
  if constexpr (requires { settings.ack_timeout; }) {
    set(settings.ack_timeout, fields.parsed("ack_timeout", parse_positive_duration));
    set(settings.max_deliveries, fields.limit("max_deliveries", whole_number<std::uint32_t>));
    set(settings.max_messages, fields.limit("max_messages", whole_number<std::uint64_t>));
    set(settings.when_full, fields.parsed("when_full", parse_when_full));
  }
  return settings;
}

/// Whichever of these the path has.
std::string name_in(const Errand& errand) {
  for (const char* kind : {"stream", "queue"}) {
    if (std::optional<std::string> name = errand.fields.text(kind)) return std::move(*name);
  }
  return errand.fields.required("state");
}

template <class Update, Result<Spread> (Client::*change)(const std::string&, const Update&)>
Json update(const Errand& errand) {
  const std::string name = name_in(errand);
  return tools::updated_json(
      name, must((errand.client.*change)(name, settings_in<Update>(errand.fields))));
}

template <Result<void> (Client::*remove)(const std::string&)>
Json erase(const Errand& errand) {
  must((errand.client.*remove)(name_in(errand)));
  return tools::deleted_json(name_in(errand));
}

template <Result<Spread> (Client::*change)(const std::string&, const std::string&)>
Json rebind(const Errand& errand) {
  const std::string name = name_in(errand);
  return tools::updated_json(name,
                             must((errand.client.*change)(name, errand.fields.required("filter"))));
}

Json list_streams(const Errand& errand) {
  return {{"streams", tools::array_of(must(errand.client.streams()), tools::stream_json)}};
}

Json create_stream(const Errand& errand) {
  const StreamInfo made =
      must(errand.client.create_stream(settings_in<StreamOptions>(errand.fields)));
  return tools::stream_report_json({made, std::vector<OffsetRange>(made.partitions.size())});
}

Json show_stream(const Errand& errand) {
  return tools::stream_report_json(
      tools::with_ranges(must(errand.client.stream(name_in(errand))), errand.client, errand.warn));
}

Json trim_stream(const Errand& errand) {
  const std::string name = name_in(errand);
  Json all = Json::array();
  stepwise(tools::trim(name, errand.fields.number<std::uint32_t>("partition"),
                       must(tools::parse_position(errand.fields.required("before"))), errand.client,
                       [&](std::uint32_t partition, Offset earliest) {
                         all.push_back(tools::trimmed_json(name, partition, earliest));
                       }));
  return {{"partitions", std::move(all)}};
}

Json list_queues(const Errand& errand) {
  return {{"queues", tools::array_of(tools::with_counts(must(errand.client.queues()), errand.client,
                                                        errand.warn),
                                     tools::queue_json)}};
}

Json create_queue(const Errand& errand) {
  return tools::queue_json(
      {must(errand.client.create_queue(settings_in<QueueOptions>(errand.fields))), QueueCounts()});
}

Json show_queue(const Errand& errand) {
  return tools::queue_json(
      tools::with_counts({must(errand.client.queue(name_in(errand)))}, errand.client, errand.warn)
          .front());
}

std::string peek_queue(const Errand& errand) {
  constexpr std::size_t kMaxPeekedBytes = std::size_t{4} << 20U;
  const std::string name = name_in(errand);
  const auto count = errand.fields.number<std::uint32_t>("count", 1, 100).value_or(10);
  const bool parked = errand.fields.flag("parked");
  std::vector<std::string> messages;
  std::size_t bytes = 0;
  for (const Delivery& each :
       must(parked ? errand.client.peek_parked(name, count) : errand.client.peek(name, count))) {
    if (bytes >= kMaxPeekedBytes) break;
    bytes += messages
                 .emplace_back(
                     tools::delivery_text(each, parked ? Json{{"parked", true}} : Json::object()))
                 .size();
  }
  return list_text("messages", messages);
}

Json purge_queue(const Errand& errand) {
  return {{"name", name_in(errand)}, {"purged", stepwise(errand.client.purge(name_in(errand)))}};
}

Json redrive_queue(const Errand& errand) {
  const std::string name = name_in(errand);
  const std::uint64_t count =
      stepwise(tools::redrive(name, errand.fields.text("from"), errand.client, errand.warn));
  return {{"name", name}, {"redriven", count}};
}

Json list_states(const Errand& errand) {
  return {{"states", tools::array_of(must(errand.client.states()), tools::state_json)}};
}

Json create_state(const Errand& errand) {
  auto options = settings_in<StateOptions>(errand.fields);
  options.program = errand.fields.required("program");
  set(options.version, errand.fields.number<std::uint32_t>("version", 1));
  return tools::state_json(must(errand.client.create_state(options)));
}

Json show_state(const Errand& errand) {
  return tools::state_json(must(errand.client.state(name_in(errand))));
}

Json list_keys(const Errand& errand) {
  const Fields& fields = errand.fields;
  const KeyPage page = must(errand.client.state_keys(
      name_in(errand),
      {fields.text("prefix").value_or(""), page_start(fields),
       fields.number<std::uint32_t>("count", 1, wire::kMaxKeysInAPage).value_or(100)}));
  return {{"keys", tools::array_of(page.keys, tools::key_json)}, {"next", next_page(page.next)}};
}

Json upgrade_state(const Errand& errand) {
  const std::string name = name_in(errand);
  const auto version = errand.fields.number<std::uint32_t>("version", 1);
  if (version.has_value() == errand.fields.flag("retire"))
    reject("give either 'version' or 'retire'");
  must(version ? errand.client.upgrade_state(name, *version)
               : errand.client.retire_previous_version(name));
  return tools::state_json(stepwise(errand.client.state(name)));
}

}  // namespace

Routes destination_routes() {
  constexpr std::string_view kStream = "/v1/streams/{stream}";
  constexpr std::string_view kQueue = "/v1/queues/{queue}";
  constexpr std::string_view kState = "/v1/states/{state}";
  constexpr std::string_view kChange = "Change the settings that are given, and keep the rest";
  return {{"GET", "/v1/streams", "listStreams", "List the streams", "", "Streams",
           errand<list_streams>},
          {"POST", "/v1/streams", "createStream", "Create a stream",
           "name! bindings! partitions replicas retention max_bytes segment_bytes receipt_window "
           "receipt_capacity",
           "Stream", errand<create_stream>},
          {"GET", kStream, "getStream", "Show a stream's settings and offsets", "", "Stream",
           errand<show_stream>},
          {"PATCH", kStream, "updateStream", kChange,
           "bindings partitions replicas retention max_bytes receipt_window receipt_capacity",
           "Updated", errand<update<StreamUpdate, &Client::update_stream>>},
          {"DELETE", kStream, "deleteStream", "Delete a stream and its messages", "", "Deleted",
           errand<erase<&Client::delete_stream>>},
          {"POST", "/v1/streams/{stream}/bind", "bindStream", "Add a topic filter", "filter!",
           "Updated", errand<rebind<&Client::bind>>},
          {"POST", "/v1/streams/{stream}/unbind", "unbindStream", "Remove a topic filter",
           "filter!", "Updated", errand<rebind<&Client::unbind>>},
          {"POST", "/v1/streams/{stream}/trim", "trimStream", "Delete a stream's oldest messages",
           "before:position! partition", "Trimmed", errand<trim_stream>},

          {"GET", "/v1/queues", "listQueues", "List the queues, with their counts", "", "Queues",
           errand<list_queues>},
          {"POST", "/v1/queues", "createQueue", "Create a queue",
           "name! bindings! partitions replicas ordered ack_timeout max_deliveries max_messages "
           "when_full "
           "segment_bytes receipt_window receipt_capacity",
           "Queue", errand<create_queue>},
          {"GET", kQueue, "getQueue", "Show a queue's settings and counts", "", "Queue",
           errand<show_queue>},
          {"PATCH", kQueue, "updateQueue", kChange,
           "bindings replicas ack_timeout max_deliveries max_messages when_full receipt_window "
           "receipt_capacity",
           "Updated", errand<update<QueueUpdate, &Client::update_queue>>},
          {"DELETE", kQueue, "deleteQueue", "Delete a queue and its messages", "", "Deleted",
           errand<erase<&Client::delete_queue>>},
          {"POST", "/v1/queues/{queue}/bind", "bindQueue", "Add a topic filter", "filter!",
           "Updated", errand<rebind<&Client::bind>>},
          {"POST", "/v1/queues/{queue}/unbind", "unbindQueue", "Remove a topic filter", "filter!",
           "Updated", errand<rebind<&Client::unbind>>},
          {"GET", "/v1/queues/{queue}/messages", "peekQueue",
           "Show a queue's next messages, and lease none", "count:peek_count parked", "Peeked",
           errand<peek_queue>},
          {"POST", "/v1/queues/{queue}/purge", "purgeQueue",
           "Remove every message that no worker holds", "", "Purged", errand<purge_queue>},
          {"POST", "/v1/queues/{queue}/redrive", "redriveQueue",
           "Bring a queue's dead letters back", "from:keeper", "Redriven", errand<redrive_queue>},

          {"GET", "/v1/states", "listStates", "List the states", "", "States", errand<list_states>},
          {"POST", "/v1/states", "createState", "Create a state",
           "name! program! version partitions replicas receipt_window receipt_capacity", "State",
           errand<create_state>},
          {"GET", kState, "getState", "Show a state's settings and program", "", "State",
           errand<show_state>},
          {"PATCH", kState, "updateState", kChange, "replicas receipt_window receipt_capacity",
           "Updated", errand<update<StateUpdate, &Client::update_state>>},
          {"DELETE", kState, "deleteState", "Delete a state and its data", "", "Deleted",
           errand<erase<&Client::delete_state>>},
          {"GET", "/v1/states/{state}/keys", "listKeys", "List a page of a state's keys",
           "prefix from:page count", "Keys", errand<list_keys>},
          {"POST", "/v1/states/{state}/upgrade", "upgradeState",
           "Move a state to another version of its program, or retire the one before",
           "version retire", "State", errand<upgrade_state>}};
}

}  // namespace weir::api
