#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "core/node/cluster/gate.h"
#include "core/storage/formats.h"
#include "core/storage/volume.h"

namespace weir::node {

inline constexpr storage::Format kKeyFormat{"nkey"};
/// Both files hold the same bytes, and each is repaired from the other. Clearing a directory keeps
/// them.
inline constexpr std::array kKeyFiles{"key", "key-copy"};

struct KeyFile {
  /// The node's private key.
  std::string secret;
  TrustList list;
  void serialize(auto& archive) { archive(secret, list); }
};

/// Keeps the node's `Gate` in its data directory.
class KeyStore {
 public:
  /// `removed` is as in `Gate::Events`.
  KeyStore(Environment environment, const NodeConfig& config, trace::Tracer tracer,
           std::function<void(const Error&)> removed);

  /// Reads the key, or draws one if neither file is sound. It writes nothing, since the directory
  /// may prove to be another's.
  void load(storage::Volume& volume, const Callback& done);
  /// Calls `done` once both files are durable, perhaps at once, and keeps them up to date from then
  /// on. To be called again whenever the volume has been replaced.
  void keep(storage::Volume& volume, Callback done);

  /// Only after `load`.
  [[nodiscard]] Gate& gate() { return gate_.value(); }

 private:
  void open(const std::array<Result<Bytes>, 2>& contents);
  void store(Callback done);

  Environment environment_;
  const NodeConfig& config_;
  trace::Tracer tracer_;
  std::function<void(const Error&)> removed_;
  std::string secret_;
  std::optional<Gate> gate_;
  /// Null until `keep`.
  storage::Volume* volume_ = nullptr;
  /// A file is missing, damaged, or behind the gate's list.
  bool outdated_ = true;
  bool storing_ = false;
  Lifetime lifetime_;
};

}  // namespace weir::node
