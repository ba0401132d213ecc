"""`poolctl gpus`: `survey` asks the account, `ranking` decides, and `report` prints."""
