"""The roles of a tokenizer whose file has no post-processor."""

from collections.abc import Mapping

import msgspec

from ..model.roles import Roles, Template


def roles_with_start_token(named: Mapping[str, str], ids: Mapping[str, int]) -> Roles:
    """`named` maps roles to special tokens. The makers put the start token before each text."""
    return with_tokens_around(msgspec.convert(named, Roles), ids, adds_bos=True, adds_eos=False)


def with_tokens_around(roles: Roles, ids: Mapping[str, int], adds_bos: bool, adds_eos: bool) -> Roles:
    before = {roles.bos_token: ids[roles.bos_token]} if adds_bos and roles.bos_token else {}
    after = {roles.eos_token: ids[roles.eos_token]} if adds_eos and roles.eos_token else {}
    return msgspec.structs.replace(roles, post_processor=Template.around_each_text(before, after))
