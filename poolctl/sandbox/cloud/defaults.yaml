# The fields of each kind of object, with the values that Scaleway gives those that a request leaves out.
cluster:
  type: kapsule
  description: ""
  status: pool_required
  version: 1.36.5
  cni: cilium
  tags: []
  autoscaler_config:
    scale_down_disabled: false
    scale_down_delay_after_add: 10m
    scale_down_unneeded_time: 10m
    scale_down_utilization_threshold: 0.5
    estimator: binpacking
    expander: random
    ignore_daemonsets_utilization: false
    balance_similar_node_groups: false
    expendable_pods_priority_cutoff: -10
    max_graceful_termination_sec: 600
    skip_nodes_with_local_storage: true
    log_level: 2
  auto_upgrade: {enabled: false, maintenance_window: {start_hour: 0, day: any}}
  feature_gates: []
  admission_plugins: []
  apiserver_cert_sans: []
  open_id_connect_config:
    {issuer_url: "", client_id: "", username_claim: "", username_prefix: "", groups_claim: [], groups_prefix: "", required_claim: []}
  private_network_id: null
  acl_available: true
  iam_nodes_group_id: ""
  pod_cidr: 100.64.0.0/15
  service_cidr: 10.32.0.0/20
  service_dns_ip: 10.32.0.10
pool:
  status: ready
  error_message: null
  autoscaling: false
  autohealing: false
  container_runtime: containerd
  tags: []
  labels: {}
  taints: []
  startup_taints: []
  kubelet_args: {}
  upgrade_policy: {max_unavailable: 1, max_surge: 0}
  placement_group_id: null
  security_group_id: 5a9db0c5-0000-4000-8000-000000000004
  public_ip_disabled: false
  root_volume_type: sbs_5k
  root_volume_size: 20_000_000_000
node:
  status: creation_error
  error_message: ""
  provider_id: ""
  conditions: {}
  public_ip_v4: null
  public_ip_v6: null
server:
  state: running
  state_detail: booted
  arch: x86_64
  boot_type: local
  tags: []
  volumes: {}
  protected: false
  public_ips: []
  private_nics: []
  maintenances: []
  allowed_actions: []
  filesystems: []
  dynamic_ip_required: false
  end_of_service: false
vpc:
  name: default
  tags: []
  is_default: false
  private_network_count: 0
  routing_enabled: true
  custom_routes_propagation_enabled: true
  transitivity_enabled: false
  s3_integration_enabled: false
private_network:
  name: private-network
  tags: []
  dhcp_enabled: true
  default_route_propagation_enabled: false
  has_s3_integration: false
gateway_ip:
  tags: []
  address: 192.0.2.1
  reverse: gateway.invalid
  gateway_id: null
gateway:
  name: gateway
  tags: []
  type: VPC-GW-S
  status: running
  version: 0.8.5
  bandwidth: 100
  is_legacy: false
  smtp_enabled: false
  bastion_enabled: false
  bastion_port: 61000
  bastion_allowed_ips: [0.0.0.0/0]
gateway_network:
  status: ready
  masquerade_enabled: false
  push_default_route: false
  mac_address: "02:00:00:00:00:01"
