#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/node/clients/rights.h"
#include "core/node/cluster/catalog_view.h"

namespace weir::node {

/// Where a request came from.
struct Caller {
  partition::SessionId session;
  Credentials credentials;
};

/// Decides who may do what. Every request is judged against the present catalog, so a changed
/// password or right takes effect on open connections too. There must be a catalog.
class Access {
 public:
  Access(const CatalogView& view, const NodeConfig& config, const Peers& peers)
      : view_(view), config_(config), peers_(peers) {}

  /// The hash against which the user's password is proved. A user who has none gets a decoy that
  /// looks the same. Empty while there is no catalog, or no user.
  [[nodiscard]] Verifier verifier_of(const std::string& user) const;

  /// Also gives a request for the home namespace its name, and an effect its owner.
  Result<void> check(const Credentials& credentials, wire::RequestBody& request) const;
  /// For a live batch that has passed `check`: the positions of the messages that the user may not
  /// publish.
  [[nodiscard]] std::vector<std::uint32_t> forbidden(const Credentials& credentials,
                                                     const wire::LiveBatch& batch) const;

  // For front ends, as in their `Gateway`.
  [[nodiscard]] Result<Rights> rights_of(const Credentials& credentials,
                                         bool admit_anonymous) const;
  [[nodiscard]] Result<const User*> admit(const Credentials& credentials,
                                          bool admit_anonymous) const;
  Result<void> check_reading(const Rights& rights, wire::DestinationKind kind,
                             const std::string& name) const;

  /// Only while the cluster has users. The pointer is valid until the next catalog is adopted.
  [[nodiscard]] Result<const User*> identify(const Credentials& credentials) const;

 private:
  /// Judges a client while the cluster has no users.
  [[nodiscard]] Result<void> check_guest(const Credentials& credentials,
                                         bool admit_anonymous) const;
  /// Refuses to add the first user unless every node is up. A node that missed that user would stay
  /// open to strangers, who could reach the other nodes through it.
  [[nodiscard]] Result<void> check_first_user(const wire::RequestBody& request) const;
  Result<void> check_write(const User& user, wire::Write& write) const;
  Result<void> check_query(const User& user, const wire::Query& query) const;
  Result<catalog::Owner> owner_of(PartitionId partition) const;

  const CatalogView& view_;
  const NodeConfig& config_;
  const Peers& peers_;
};

/// Whether the user may see the names in a namespace, as any right there allows. "*" asks for all.
bool sees_names(const User& user, std::string_view namespace_name);
Result<void> require_publish(const User& user, std::string_view namespace_name,
                             std::string_view topic);

}  // namespace weir::node
