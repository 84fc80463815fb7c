// libFuzzer's targets, one for each parser. `--target=NAME` chooses one, and `--seeds=FOLDER` first
// writes valid inputs there. An input's first byte says whether its checksums are made right, so
// that both the checksums and what lies behind them are tried.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "core/base/assert.h"
#include "core/base/units.h"
#include "core/machines/schedule/cron.h"
#include "core/machines/stream/mend.h"
#include "core/machines/stream/segments.h"
#include "core/node/cluster/peer_protocol.h"
#include "core/node/disk/data_directory.h"
#include "core/node/disk/verify.h"
#include "core/node/replicas.h"
#include "scenarios/scenarios.h"
#include "sim/plan/plan_file.h"
#include "sim/workloads/registers.h"
#include "tests/fuzz/http.h"
#include "tests/fuzz/kafka.h"
#include "tests/fuzz/mqtt.h"
#include "tests/fuzz/specimen.h"
#include "tests/fuzz/table.h"
#include "tests/fuzz/websocket.h"
#include "weir/detail/json.h"

namespace weir::fuzz {
namespace {

using Inputs = std::vector<std::string>;

constexpr char kRaw = 0;
constexpr char kSealed = 1;

bool take_mode(std::string_view& input) {
  const bool sealed = !input.empty() && (input.front() & 1) == kSealed;
  input.remove_prefix(std::min<std::size_t>(input.size(), 1));
  return sealed;
}

const Files::value_type& last_file(bool (*fits)(std::string_view)) {
  const auto files = specimen().files | std::views::reverse;
  return *std::ranges::find_if(files, fits, &Files::value_type::first);
}

/// Whatever can be read can be written, and then reads the same.
template <class T>
void check_round_trip(const Bytes& bytes) {
  const std::optional<T> value = decode<T>(bytes);
  if (!value) return;
  const Bytes written = encode(*value);
  WEIR_ASSERT(encode(decode<T>(written).value()) == written);
}

catalog::Catalog some_catalog() {
  const Files& files = specimen().files;
  return node::decode_catalog_files(Bytes(files.at(node::kCatalogFile)),
                                    Bytes(files.at(node::kCatalogBaseFile)))
      .value()
      .latest;
}

/// Whatever a peer's delta leads to, a delta of this node's own leads to as well.
void check_delta(const Bytes& body) {
  const std::optional<node::PeerFrame> frame = decode<node::PeerFrame>(body);
  const auto* news = frame ? std::get_if<node::CatalogDelta>(&frame->body) : nullptr;
  if (news == nullptr) return;
  const catalog::Catalog before = some_catalog();
  const std::optional<catalog::Catalog> after = catalog::apply_delta(before, news->delta);
  if (!after) return;
  const auto again = catalog::apply_delta(before, catalog::delta_between(before, *after));
  WEIR_ASSERT(again && encode(*again) == encode(*after));
}

Inputs frame_seeds() {
  Inputs seeds;
  const std::vector<std::string>& frames = specimen().frames;
  for (const std::string& frame : frames) seeds.push_back(kSealed + frame);
  std::string peer(1, kSealed);
  const consensus::AppendEntries append{{}, LogIndex(1), {{Term(1), Bytes("entry")}}};
  encode_frame(peer,
               node::PeerFrame{{}, partition::Envelope{{}, {}, consensus::Message{{}, append}}});
  const catalog::Delta delta = catalog::delta_between({}, some_catalog());
  encode_frame(peer, node::PeerFrame{{}, node::CatalogDelta{delta, {}}});
  seeds.push_back(peer);
  seeds.push_back(kRaw + frames.at(0) + frames.at(1));
  return seeds;
}

/// No client can stop a node, whatever it sends.
void try_frames(std::string_view input) {
  std::string bytes;
  if (take_mode(input)) {
    bytes = specimen().frames.front();
    while (input.size() >= kFrameHeaderBytes) {
      const std::size_t size = std::min(frame_size(input), input.size());
      const Bytes body{std::string(input.substr(kFrameHeaderBytes, size - kFrameHeaderBytes))};
      check_round_trip<wire::Frame>(body);
      check_round_trip<node::PeerFrame>(body);
      check_delta(body);
      const std::size_t start = begin_frame(bytes);
      end_frame(bytes.append(body.view()), start);
      input.remove_prefix(size);
    }
  }
  Bench bench(specimen().files);
  bench.boot();
  bench.send(bytes.append(input));
  WEIR_ASSERT(!bench.failure);
}

bool is_log(std::string_view name) { return storage::parse_log_name(name).has_value(); }

storage::BatchPlace end_of_log(Inputs* bodies = nullptr) {
  const Bytes identity(specimen().files.at(node::kIdentityFile));
  const auto salt = storage::unseal<node::Identity>("", storage::kIdentityFormat, identity)->salt;
  const auto& [name, contents] = last_file(is_log);
  const LogFileNumber number = *storage::parse_log_name(name);
  const auto scanned = storage::scan_log_file(Bytes(contents), salt, number).value();
  for (const auto& batch : scanned.batches) {
    if (bodies != nullptr) bodies->push_back(kSealed + std::string(batch.body.view()));
  }
  return {salt, scanned.birth, number, scanned.end};
}

Inputs log_seeds() {
  Inputs seeds{kRaw + last_file(is_log).second};
  end_of_log(&seeds);
  return seeds;
}

/// A node starts, or says that its log is damaged. Records with the right checksum are read, but
/// not acted on: only the node itself can have written those.
void try_log(std::string_view input) {
  const bool sealed = take_mode(input);
  Files files = specimen().files;
  std::string& log = files.at(last_file(is_log).first);
  if (sealed) {
    const storage::BatchPlace end = end_of_log();
    log.resize(end.offset);
    storage::BatchPlace next = end;
    next.offset += storage::sealed_size(input.size());
    const std::uint64_t block = storage::sealed_size(0);
    log.append(storage::seal_batch(input, end, next.offset + block).view());
    log.append(storage::blank_blocks(next, block).view());
  } else {
    log = input;
  }
  Bench bench(files);
  bool verified = false;
  const auto check = node::verify(bench.process.disk(), [&](const auto&) { verified = true; });
  WEIR_ASSERT(bench.world.run_until([&] { return verified; }));
  if (!sealed) bench.boot();
  WEIR_ASSERT(!bench.failure || bench.failure->code == ErrorCode::corrupt);
}

constexpr PartitionId kSegmentPartition{7};
const stream::SegmentSalt kSegmentSalt = stream::salt_of(kSegmentPartition, Offset(0));

/// The first byte after the mode says how much of the rest is the index.
Inputs segment_seeds() {
  std::string segment = storage::preamble(storage::kSegmentFormat);
  std::string index;
  wire::Batch batch{Offset(0), 1, WallTime(), encode(Message{.topic = "a", .payload = "text"})};
  for (; batch.first < Offset(4); ++batch.first) {
    stream::append_index_entry(index, {batch.first, batch.timestamp, segment.size()}, kSegmentSalt);
    stream::append_batch(segment, batch, kSegmentSalt, segment.size());
  }
  return {std::string{kRaw, static_cast<char>(index.size())} + index + segment,
          kSealed + encode_string(batch)};
}

/// A read ends, and gives only batches from the wanted one on.
void try_segment(std::string_view input) {
  std::string index = storage::preamble(storage::kIndexFormat);
  std::string segment;
  if (take_mode(input)) {
    const std::optional<wire::Batch> batch = decode<wire::Batch>(Bytes(std::string(input)));
    if (!batch) return;
    static_cast<void>(stream::check_run(batch->messages, SIZE_MAX));
    segment = storage::preamble(storage::kSegmentFormat);
    stream::append_batch(segment, *batch, kSegmentSalt, segment.size());
  } else if (!input.empty()) {
    const std::size_t split = std::min<std::size_t>(1U + std::uint8_t(input[0]), input.size());
    index += input.substr(1, split - 1);
    segment = input.substr(split);
  }
  Bench bench({{"segment", segment}, {"index", index}});
  storage::Volume volume(bench.process.disk(), {}, [](const Error&) {});
  for (const Offset from : {Offset(0), Offset(2)}) {
    std::optional<Result<std::vector<wire::Batch>>> read;
    stream::read_segment(volume,
                         {Offset(0), kSegmentSalt, "segment", segment.size(), "index", index.size(),
                          from, 64, std::make_shared<stream::Bookmarks>()},
                         [&](auto batches) { read = std::move(batches); });
    WEIR_ASSERT(bench.world.run_until([&] { return read.has_value(); }));
    WEIR_ASSERT(!*read || (*read)->at(0).first + (*read)->at(0).count > from);
  }
  constexpr std::uint64_t kMessages = 4;
  constexpr std::size_t kLeastBytes = 32;
  if (segment.size() < storage::kPreambleBytes + kLeastBytes) return;
  const stream::MessageLog::State log{kSegmentPartition, "", 256};
  const stream::MessageLog::Segment whole{
      Offset(0), Offset(kMessages), segment.size() - storage::kPreambleBytes, {}, {}, {}};
  const std::string mended = stream::mend_segment(log, whole, Bytes(segment)).segment;
  WEIR_ASSERT(stream::mend_segment(log, whole, Bytes(mended)).segment == mended);
}

Inputs snapshot_seeds() {
  Inputs seeds;
  for (const auto& [name, contents] : specimen().files) {
    if (!name.ends_with(".checkpoint")) continue;
    seeds.push_back(kRaw + contents);
    const auto checkpoint =
        storage::unseal<storage::Checkpoint>(name, storage::kCheckpointFormat, Bytes(contents));
    seeds.push_back(kSealed + encode_string(checkpoint.value().snapshot));
  }
  return seeds;
}

/// A snapshot is refused, or else loads and can be saved again.
void try_snapshot(std::string_view input) {
  const bool sealed = take_mode(input);
  const Bytes bytes{std::string(input)};
  const std::optional<storage::Snapshot> snapshot =
      sealed ? decode<storage::Snapshot>(bytes)
             : storage::unseal<storage::Checkpoint>("", storage::kCheckpointFormat, bytes)
                   .map([](const auto& whole) { return std::optional(whole.snapshot); })
                   .value_or(std::nullopt);
  auto saved = snapshot ? partition::decode_partition(snapshot->state) : std::nullopt;
  if (!saved) return;
  static const Programs programs = scenarios::register_programs();
  Bench bench({});
  storage::Volume volume(bench.process.disk(), {}, [](const Error&) {});
  storage::FileSet files(volume, GroupId(1), snapshot->files);
  table::Memory memory;
  auto table = std::make_unique<table::Table>(std::move(saved->table), memory, &files,
                                              saved->ownership.route.partition, trace::Tracer());
  auto machine = node::machine_loader(programs, {})(saved->kind, saved->machine, files, *table);
  if (!machine) return;
  const partition::Shell shell(std::move(*saved), std::move(table), std::move(*machine), GroupId(1),
                               {});
  static_cast<void>(shell.digest());
  WEIR_ASSERT(partition::decode_partition(shell.save()).has_value());
}

/// What a user, a front end and a peer say before they are welcome.
Inputs handshake_seeds() {
  wire::Hello user = wire::hello();
  user.nonce = "nonce";
  wire::Hello front_end = user;
  user.user = {"app"};
  front_end.node = {NodeId(2), KeyPair(std::string(kSecretBytes, 'k')).public_key()};
  wire::Hello peer = front_end;
  peer.peer = {{{NodeId(2), Incarnation(2)}, "n2:7420"}, {}, {}};
  const wire::Proof proof{std::string(kSecretBytes, 'p')};
  return {encode_string(std::pair(user, proof)), encode_string(std::pair(front_end, proof)),
          encode_string(std::pair(peer, proof))};
}

/// No hello, and no proof, can stop a node.
void try_handshake(std::string_view input) {
  const auto said = decode<std::pair<wire::Hello, wire::Proof>>(Bytes(std::string(input)));
  if (!said) return;
  std::string bytes;
  const wire::Request request{wire::RequestId(1), wire::GetMap{}};
  for (const wire::Frame& frame : {wire::Frame(said->first), wire::Frame(said->second),
                                   wire::Frame(request), wire::Frame(said->second)}) {
    encode_frame(bytes, frame);
  }
  Bench bench(specimen().files);
  bench.boot();
  bench.send(bytes);
  WEIR_ASSERT(!bench.failure);
}

Inputs plan_seeds() {
  Inputs seeds;
  for (const sim::Scenario& each : scenarios::all()) seeds.push_back(to_json(generate(each, 1)));
  return seeds;
}

/// A plan that is accepted is accepted again once it has been saved, and means the same.
void try_plan(std::string_view input) {
  const Result<sim::Plan> plan = sim::parse_plan(input);
  if (!plan) return;
  const std::string saved = to_json(*plan);
  WEIR_ASSERT(to_json(sim::parse_plan(saved).value()) == saved);
}

Inputs unit_seeds() { return {"150ms", "-1.5 h", "4096", "64MiB", "1GB"}; }

/// A duration or a size that is accepted reads the same once it has been written.
void try_units(std::string_view input) {
  if (const Result<Duration> duration = parse_duration(input)) {
    WEIR_ASSERT(parse_duration(format_duration(*duration)).value() == *duration);
  }
  if (const Result<std::uint64_t> size = parse_size(input)) {
    WEIR_ASSERT(parse_size(format_size(*size)).value() == *size);
  }
}

Inputs cron_seeds() { return {"*/5 9-17 * * mon-fri", "30 0 2 29 feb ?", "@weekly"}; }

/// The times of an expression that is accepted rise, also where the zone shifts.
void try_cron(std::string_view input) {
  using namespace std::chrono;
  const Result<schedule::CronTimes> times = schedule::CronTimes::parse(input);
  const sys_days day = 2027y / March / 28;
  const TimeZone zone{"", {{sys_seconds(), 1h}, {day + 1h, 2h}, {day + 25h, 1h}}};
  WallTime after = day;
  for (int left = 4; times && left > 0; --left) {
    const std::optional<WallTime> next = times->next(after, zone);
    if (next) WEIR_ASSERT(*next > std::exchange(after, *next));
  }
}

struct Fields {
  std::string text;
  std::vector<std::optional<double>> numbers;
  std::map<std::string, std::variant<std::int8_t, std::pair<bool, Duration>>> named;
  std::vector<Fields> nested;
  WEIR_FIELDS(text, numbers, named, nested)
};

Inputs json_seeds() {
  return {detail::JsonWriter::text_of(Fields{
      "\xff", {0.5, {}}, {{"a", std::int8_t{1}}, {"b", std::pair(true, Duration(2))}}, {{"é"}}})};
}

/// A value that is accepted reads the same once it has been written.
void try_json(std::string_view input) {
  const auto written = [](std::string_view text) {
    return detail::JsonReader::value_of<Fields>(text, detail::Author::person)
        .map(detail::JsonWriter::text_of<Fields>);
  };
  try {
    if (const Result<std::string> text = written(input))
      WEIR_ASSERT(written(*text).value() == *text);
  } catch (const std::length_error&) {  // NOLINT(bugprone-empty-catch)
    // The fields that the input left out have made it nest too deep.
  }
}

struct Target {
  std::string_view name;
  Inputs (*seeds)();
  void (*attempt)(std::string_view);
};

constexpr std::array kTargets{Target{"frames", frame_seeds, try_frames},
                              Target{"log", log_seeds, try_log},
                              Target{"segment", segment_seeds, try_segment},
                              Target{"image", snapshot_seeds, try_snapshot},
                              Target{"table", table_seeds, try_table},
                              Target{"plan", plan_seeds, try_plan},
                              Target{"units", unit_seeds, try_units},
                              Target{"cron", cron_seeds, try_cron},
                              Target{"json", json_seeds, try_json},
                              Target{"mqtt", mqtt_seeds, try_mqtt},
                              Target{"websocket", websocket_seeds, try_websocket},
                              Target{"http", http_seeds, try_http},
                              Target{"kafka", kafka_seeds, try_kafka},
                              Target{"records", record_seeds, try_records},
                              Target{"scram", scram_seeds, try_scram},
                              Target{"handshake", handshake_seeds, try_handshake}};

const Target* chosen = nullptr;

std::string flag(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view each : arguments) {
    if (each.starts_with(prefix)) return std::string(each.substr(prefix.size()));
  }
  return {};
}

void choose(std::span<char*> arguments) {
  chosen = std::ranges::find(kTargets, flag(arguments, "--target="), &Target::name);
  if (chosen == kTargets.end()) {
    fmt::print(stderr,
               "weir-fuzz: give --target=frames, log, segment, image, table, plan, units, cron, "
               "json, mqtt, "
               "websocket, http, kafka, records, scram or handshake\n");
    std::exit(2);
  }
  const std::string folder = flag(arguments, "--seeds=");
  if (folder.empty()) return;
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    std::ofstream(fmt::format("{}/seed-{}", folder, ++number), std::ios::binary) << seed;
  }
}

}  // namespace
}  // namespace weir::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  weir::fuzz::choose({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weir::fuzz::chosen->attempt({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
