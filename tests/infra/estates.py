"""A VM with every kind of child, and something to pin of each type that is read in a way of its own."""

import json

from infra.variants import CONTAINERS, FILTERED, PINNED_BALANCER, ROLES

MATCHED = {"Tier": "public"}


def furnished(cloud):
    vm = cloud.vm({"Team": "a", "Env": "dev"}, os={}, data=[{}, {}], name="web-01")
    cloud.address(vm)
    cloud.snapshot(vm.os)
    cloud.image(vm)
    if cloud.name == "azure":
        cloud.restore_point(vm)
    return vm


def pinnable(cloud):
    other = cloud.vm({})
    ids = [other.os, cloud.nic(other), cloud.address(other), cloud.snapshot(other.os), cloud.subnet()]
    if cloud.name == "azure":
        return [*ids, cloud.image(other), cloud.restore_point(other)]
    ec2 = cloud.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"]
    listener = {"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}
    cloud.client("elb").create_load_balancer(
        LoadBalancerName="shop", Listeners=[listener], AvailabilityZones=[f"{cloud.region}a"]
    )
    return [
        *ids,
        vpc,
        ec2.create_security_group(GroupName="shop", Description="shop", VpcId=vpc)["GroupId"],
        ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"],
        ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"],
        ec2.create_network_acl(VpcId=vpc)["NetworkAcl"]["NetworkAclId"],
        ec2.register_image(Name="shop")["ImageId"],
        ec2.create_key_pair(KeyName="shop")["KeyPairId"],
        PINNED_BALANCER,
    ]


def add_backup_rules(aws):
    """Adds a rule in each service, on a key that no test uses, so that every read of the rules is made."""
    aws.backups.select("gold", {"Plan": "gold"})
    aws.backups.manage({"Plan": "gold"})
    aws.backups.retain("EBS_SNAPSHOT", {"Plan": "gold"})


def policy_text(features, pinned=(), **settings):
    follow = ["os", "data", *(role for role in (*ROLES, "restore_point") if role in features)]
    pins = [{"resources": pinned, "tags": {"Cluster": "shop"}}] if pinned else []
    if "filter" in features:
        pins += [{"match": {"type": type, "tags": MATCHED}, "tags": {"Cluster": "shop"}} for type in FILTERED.values()]
    inherit = {container: ["Cost"] for container in CONTAINERS if container in features}
    return json.dumps({"follow": follow, "pin": pins, "inherit": inherit, **settings})
