"""The pack for Scaleway Kapsule: quota, types, budget and fit."""
