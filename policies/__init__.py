"""The rules, and the CrossGuard packs that apply them to any Pulumi stack."""
