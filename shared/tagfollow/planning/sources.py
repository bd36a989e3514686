"""Where wanted tags come from, in order. Each source lays its tags over the earlier ones, with their treatment."""

from collections.abc import Callable, Iterable

from tagfollow.cloud.kinds import kind_of
from tagfollow.model import Child, Link, Parent
from tagfollow.policy import templates
from tagfollow.policy.model import CONTROL

from .options import PlanOptions
from .respelling import renamed, respelt
from .treatments import as_default, as_own_value, as_pin
from .wants import Want, Wanted

VmSource = Callable[[Wanted, Parent, PlanOptions], None]
ChildSource = Callable[[Wanted, Child, Link, PlanOptions], None]
RECENT_VMS = 250
_VMS_DISAGREE = "The VMs that share it do not all want the same value. Make them agree, or exclude the key."
_FILTERS_DISAGREE = "Two pins match it, with different values. Narrow a filter, or name it in a pin's `resources`."


def _defaults(wants: Wanted, vm: Parent, options: PlanOptions) -> None:
    for table in options.policy.defaults_in(options.account):
        wants |= respelt((Want(*tag, "the policy's [defaults]", as_default) for tag in table.items()), options)


def _container_tags(wants: Wanted, vm: Parent, options: PlanOptions) -> None:
    for container, keys in options.policy.inherited.items():
        source, tags = f"the {container.replace('_', ' ')}'s tag", vm.containers.get(container, {})
        offered = respelt((Want(*tag, source) for tag in sorted(tags.items())), options)
        for name in map(options.right_key, keys):
            if want := offered.get(folded := options.rules.fold(name)):
                wants[folded] = want._replace(key=name)


def _vm_tags(wants: Wanted, vm: Parent, options: PlanOptions) -> None:
    offered = respelt((Want(*tag, "the VM's tag") for tag in sorted(vm.tags.items())), options)
    wants |= renamed({folded: want for folded, want in offered.items() if options.policy.travels(want.key)}, options)


def _upstream_tags(wants: Wanted, child: Child, link: Link, options: PlanOptions) -> None:
    """Those that travel, and those that the policy means what it follows to have."""
    for upstream in child.upstream:
        source = f"its {kind_of(upstream.role).short_noun}'s tag"
        offered = respelt((Want(*tag, source) for tag in sorted(upstream.tags.items())), options)
        meant = followed(upstream, options) | pinned(upstream, options)
        for folded, want in offered.items():
            earlier = wants.get(folded)
            is_our_default = earlier is not None and earlier.treatment is as_default and earlier.value == want.value
            if (options.policy.travels(want.key) or folded in meant) and not is_our_default:
                wants[folded] = want._replace(named=meant[folded].named) if folded in meant else want


def _role_templates(wants: Wanted, child: Child, link: Link, options: PlanOptions) -> None:
    if not (table := options.policy.tags.get(link.role)):
        return
    source = f"the policy's [tags.{link.role}]"
    rendered = {key: templates.render(template, link) for key, template in table.items()}
    for key in table:
        wants.pop(options.rules.fold(options.right_key(key)), None)
    given = (Want(key, value, source, named=True) for key, value in rendered.items() if value is not None)
    wants |= respelt(given, options)


def _control_tags(wants: Wanted, child: Child, link: Link, options: PlanOptions) -> None:
    controls = sorted(tag for tag in link.parent.tags.items() if tag[0].lower().startswith(CONTROL))
    for scope in (link.role,) if child.upstream else (link.role, link.device):
        prefix = f"{CONTROL}{scope}:".lower()
        given = (
            Want(name[len(prefix) :], value, "the VM's tag", given=name, named=True)
            for name, value in controls
            if name.lower().startswith(prefix)
        )
        wants |= respelt(given, options)


def _own_misspelt_tags(wants: Wanted, child: Child, link: Link, options: PlanOptions) -> None:
    """Where nothing may be removed a value cannot move, so the right spelling gets a copy of it."""
    if kind_of(child.role).at_rest:
        fold = options.rules.fold
        misspelt = (tag for tag in sorted(child.tags.items()) if fold(options.right_key(tag[0])) != fold(tag[0]))
        wants |= respelt((Want(*tag, "its own tag", as_own_value) for tag in misspelt), options)


# In order. The first are alike for all of a VM's children; what follows another child gets the VM's tags through that.
AROUND_THE_VM: tuple[VmSource, ...] = (_defaults, _container_tags)
OF_THE_VM: tuple[VmSource, ...] = (*AROUND_THE_VM, _vm_tags)
OF_THE_CHILD: tuple[ChildSource, ...] = (_upstream_tags, _role_templates, _control_tags, _own_misspelt_tags)


def _through(link: Link, child: Child, options: PlanOptions) -> Wanted:
    """The result may be shared with the VM's other children."""
    if child.upstream:
        common, has_controls = _laid(AROUND_THE_VM, link.parent, options), True
    else:
        common, has_controls = _common_to_children(link.parent, options)
    if not (has_controls or link.role in options.policy.tags or options.policy.keys):
        return common
    wants = dict(common)
    for source in OF_THE_CHILD:
        source(wants, child, link, options)
    return _allowed(wants, options)


def _common_to_children(vm: Parent, options: PlanOptions) -> tuple[Wanted, bool]:
    """Also gives whether it has control tags. A VM's children are planned close together, so this is kept a while."""
    recent = options.recent_vms
    known = recent.get(vm.id)
    if known is None or known[0] is not vm:
        if len(recent) >= RECENT_VMS:
            recent.clear()
        has_controls = CONTROL in "\n".join(vm.tags).lower()
        known = recent[vm.id] = vm, (_laid(OF_THE_VM, vm, options), has_controls)
    return known[1]


def _laid(sources: Iterable[VmSource], vm: Parent, options: PlanOptions) -> Wanted:
    wants: Wanted = {}
    for source in sources:
        source(wants, vm, options)
    return _allowed(wants, options)


def _allowed(wants: Wanted, options: PlanOptions) -> Wanted:
    return {folded: _with_guard(want, options) for folded, want in wants.items() if options.may_want(want.key)}


def _with_guard(want: Want, options: PlanOptions) -> Want:
    guard = None if want.named else options.guard(want.key, want.value, want.given)
    return want._replace(guard=guard) if guard else want


def _without_a_vm(child: Child) -> Link:
    """To the sources, no VM is one with no name and no tags."""
    return Link(Parent("", "", {}, containers=child.containers), child.role or "", "")


def followed(child: Child, options: PlanOptions) -> Wanted:
    """What all of its VMs agree on. A key on which they differ is wanted without a value."""
    links = child.links or (_without_a_vm(child),)
    agreed = _through(links[0], child, options)
    for link in links[1:]:
        agreed, other = dict(agreed), _through(link, child, options)
        for folded in agreed.keys() | other.keys():
            mine, theirs = agreed.get(folded), other.get(folded)
            if not (mine and theirs and mine.value == theirs.value):
                agreed[folded] = (mine or other[folded]).in_doubt(_VMS_DISAGREE)
    return agreed


def pinned(child: Child, options: PlanOptions) -> Wanted:
    """A pin that names the resource beats those that match it."""
    policy, fold = options.policy, options.rules.fold
    wants: Wanted = {}
    for key, value in (tag for pin in policy.matching(child.id, child.tags) for tag in pin.tags.items()):
        first = wants.setdefault(fold(key), Want(key, value, "a pin whose filter it matches", as_pin, named=True))
        if first.value != value:
            wants[fold(key)] = first.in_doubt(_FILTERS_DISAGREE)
    named = policy.pinned.get(child.id, {})
    return wants | {fold(key): Want(key, value, "a pin", as_pin, named=True) for key, value in named.items()}
