"""A model with the roles that an export is asked for."""

from dataclasses import replace

from ..model.model import Model
from ..model.roles import TOKEN_ROLES, Roles
from .default_roles import with_tokens_around
from .protocol import WriteOptions


def with_chosen_roles(model: Model, options: WriteOptions) -> Model:
    chosen = Roles(
        bos_token=options.bos_token,
        eos_token=options.eos_token,
        pad_token=options.pad_token,
        chat_template=options.chat_template,
    )
    _check_are_special(chosen, model)
    roles = model.roles.overlaid(chosen)
    if options.add_bos_token is not None or options.add_eos_token is not None:
        before, after = model.roles.ids_around()
        adds_bos = bool(before) if options.add_bos_token is None else options.add_bos_token
        adds_eos = bool(after) if options.add_eos_token is None else options.add_eos_token
        for role, is_added in (("bos", adds_bos), ("eos", adds_eos)):
            if is_added and getattr(roles, f"{role}_token") is None:
                raise ValueError(f"There is no {role}_token to add. Name one with {role}_token (--{role}-token TOKEN).")
        roles = with_tokens_around(roles, model.vocabulary.specials.ids, adds_bos, adds_eos)
    return replace(model, roles=roles)


def _check_are_special(roles: Roles, model: Model) -> None:
    specials = model.vocabulary.specials.ids
    for role in TOKEN_ROLES:
        text = getattr(roles, role)
        if text is not None and text not in specials:
            raise ValueError(
                f"{text!r} cannot be the {role}, as it is not among the special tokens, {list(specials)[:20]}. "
                "Add it with add_special_tokens in Python, or train with it (`ctok train --special TOKEN`)."
            )
