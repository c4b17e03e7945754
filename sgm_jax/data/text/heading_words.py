"""The words of column headings, by what they name: in English first, then in the other main languages."""
# ruff: noqa: RUF001

from sgm_jax.data.text.lexicon import word_set

PEOPLE = word_set(
    "account acct actor advisor agent applicant artist assignee athlete attorney author beneficiary borrower buyer "
    "caller candidate cardholder cashier child citizen claimant client clinician coach consultant contact courier "
    "creator cust customer defendant director doctor donor driver emp employee father guardian guest hh holder "
    "household indiv individual instructor insured interviewer kin manager member mgr mother nurse officer owner "
    "parent participant passenger pat patient payee payer person physician player pupil recipient recruiter rep "
    "representative resident resp respondent reviewer rider salesperson seller sender shopper spouse staff student "
    "subj subject subscriber supervisor surgeon taxpayer teacher technician tenant user victim visitor volunteer "
    "voter worker analyst approver auditor broker caregiver carer counsellor counselor dentist examiner inspector "
    "landlord lawyer midwife pharmacist requester requestor signatory therapist trainer tutor witness "
    "absender bearbeiter berater betreuer empfänger käufer lehrer mieter sachbearbeiter verkäufer "
    "destinataire expéditeur locataire responsable titulaire vendeur destinatario remitente titular "
    "ansprechpartner arzt benutzer inhaber konto kunde kunden mitarbeiter mitglied nutzer personal schüler teilnehmer "
    "adhérent compte élève employé étudiant médecin personne salarié utilisateur "
    "aluno alumno cliente conta conto cuenta dipendente empleado estudiante funcionário médico paciente paziente "
    "persona pessoa socio usuario utente vendedor gebruiker klant medewerker rekening klient pacjent pracownik kund "
    "hasta müşteri клиент клиента пациент пациента пользователь пользователя сотрудник сотрудника "
    "客户 客戶 顧客 患者 用户 员工 社員 会员 会員 学生 账户 账号 口座 고객 환자 회원 사용자 العميل المريض الموظف"
)
LEADERS = word_set("chief head lead leader principal")
"""They are people only after what they lead, as in `team_lead`."""
RECORDS = word_set(
    "admission application appointment booking call card cart case claim contract device document encounter event "
    "invoice item loan message order payment policy purchase receipt record request reservation ride row sample serial "
    "session shipment ticket tracking trans transaction trip txn visit "
    "auftrag beleg bestell bestellung rechnung vertrag commande contrat dossier facture contrato factura fattura "
    "ordine pedido заказ заказа договор договора 订单 注文 주문"
)
PLACES = word_set(
    "airport area borough canton cities city cntry community continent country county dest destination district "
    "geo island loc locality location municipality nation nationality neighborhood neighbourhood origin parish place "
    "port prefecture province region river site state station suburb territory town tract village ward zone "
    "birthplace hometown hub "
    "bezirk bundesland gemeinde kreis land ort stadt wohnort commune pays ville bairro barrio cidade città ciudad "
    "comune estado municipio paese país provincia regione gemeente plaats stad woonplaats kraj miasto şehir ülke "
    "город область район регион страна 城市 国家 省份 地区 都道府県 市区町村 도시 국가 지역 المدينة الدولة"
)
THINGS = word_set(
    "activity agency aircraft airline album animal answer app article bank beer beverage book branch brand breed "
    "browser business campaign car carrier category cause channel chapter charge choice class clinic club cocktail "
    "college color colour company condition constructor course crop cuisine currency degree department dept desc "
    "cultivar diag diagnosis disease dish division domain drg drink drug dx education employer ethnicity facility film "
    "firm flavor flavour flight flower food format franchise fruit game gender genre genus grade group holiday "
    "hospital hotel icd industry ingredient institution job kind language league level make maker "
    "manufacturer market material measure medication merchant method metric mode model movie occupation offense "
    "office option org organisation organization outcome outlet party plan plant platform position prefix procedure "
    "prod product profession program programme project question race rating reason religion response restaurant "
    "result role route salutation school sector segment service sex shop sku song source species sport status storm "
    "store supplier symbol symptom tag team test ticker tier title topic treatment type unit university "
    "variety vehicle vendor venue version warehouse wine "
    "abteilung art artikel beruf diagnose farbe filiale firma getränk kategorie marke produkt typ "
    "boisson couleur diagnostic entreprise magasin marque métier poste produit société statut "
    "azienda bebida cargo categoria departamento diagnóstico empresa loja marca negozio prodotto producto produto "
    "profesión tienda tipo afdeling winkel товар товара продукт магазин категория должность диагноз статус тип "
    "产品 商品 类别 类型 品牌 职位 部门 诊断 状态 公司 会社 店舗 상품 제품 المنتج"
)
POSTCODES = word_set(
    "zip zipcode zcta postcode postal pincode eircode fips plz postleitzahl cep postale postnummer postnr psč "
    "postcd postinumero irányítószám npa pocztowy почтовый 邮编 邮政编码 郵便番号 우편번호 البريدي"
)
CALENDAR = word_set(
    "year yr fy quarter qtr month week wk weekday day hour hr minute second period season decade step tick wave "
    "jahr monat woche stunde an année mois semaine jour heure año anno mes mese semana día giorno hora jaar maand "
    "rok год месяц неделя день час 年 月 년"
)
TIMES = word_set(
    "date datetime dt dob birthday birthdate time timestamp ts epoch unix utc ymd yyyymmdd yyyymm yymmdd "
    "datum zeit zeitstempel fecha tiempo temps tijd tarih дата время 日期 时间 日付 日時 날짜 تاريخ"
)
EVENTS = word_set(
    "at on added admitted begin birth born closed completed created data deadline deleted discharged due end ended "
    "expires expiry finished from hired issued joined logged login modified opened ordered paid placed posted "
    "published received recorded registered seen sent shipped signup since start started stop until updated when "
    "admit effective expiration hire posting settlement snapshot erstellt geboren naissance nacimiento"
)
"""In a heading, they hint at a time."""
DURATIONS = word_set("duration elapsed lap length pace runtime split wait dauer durée duración durata")
AMOUNTS = word_set(
    "age altitude amount amt assets average avg balance bill budget bytes calories cap capacity charges cnt cost count "
    "counter debt deposit depth distance dose earnings elevation energy expenses fare fee followers freq frequency gdp "
    "gross height hpa income kg km kwh level limit load loss mass max mean median mileage miles min odometer pay pct "
    "percent points pop population power premium pressure price profit qty quantity rank rate ratio reading rent "
    "revenue rpm salary sales score size speed spend spent sum tax temp temperature tenure total turnover usage usd "
    "eur gbp value views voltage volume wage wealth weight width worth "
    "allowance amnt attendance bonus commission compensation equity funding inhabitants msrp net pension "
    "rrp savings sqft stipend tuition easting northing lat latitude lng lon longitude "
    "einkommen einwohner lohn miete loyer revenu sueldo reddito stipendio renda inkomen salaris доход зарплата "
    "工资 收入 給与 年収 급여 "
    "alter anzahl betrag druck gehalt gewicht kosten menge preis summe umsatz wert "
    "montant poids pression prix quantité salaire valeur cantidad edad età idade importe importo ingresos monto peso "
    "precio preço presión prezzo quantidade salario valor aantal bedrag leeftijd prijs cena kwota wiek "
    "возраст количество сумма цена 金额 金額 价格 価格 数量 年龄 年齢 금액 가격 나이 المبلغ السعر العمر"
)

KEYS = word_set("id ids uid uuid guid udi key pk fk ref identifier identifiant kennung идентификатор")
NUMBERS = word_set("no nr num number nbr nummer numero numer номер 编号 号码 番号 번호 رقم")
CODES = word_set("code cd cod isbn ean upc gtin barcode isin cusip codigo codice kod код 代码 编码 コード 코드")

NAMES = word_set(
    "name names nm nom noms nombre nombres nome namen naam navn namn nimi nama tên название 名称 名前 이름 اسم الاسم"
)
NAME_PARTS = word_set(
    "first last full given family middle maiden display legal nick screen f l m birth real completo complet "
    "primer segundo famille họ pt billing shipping"
)
PERSONAL_NAMES = word_set(
    "alias maiden surname forename firstname lastname fullname nickname fname lname mname sname patronymic "
    "vorname nachname familienname geburtsname prénom apellido apellidos cognome sobrenome apelido voornaam "
    "achternaam förnamn efternamn fornavn efternavn etternavn etunimi sukunimi imię nazwisko jméno příjmení "
    "vezetéknév keresztnév prenume soyad soyadı isim όνομα επώνυμο имя фамилия отчество фио прізвище "
    "姓名 氏名 姓 名字 성명 اللقب नाम ชื่อ"
)
PRIVATE_NUMBERS = word_set(
    "phone telephone tel mobile cell cellphone fax msisdn whatsapp imei imsi iban ssn nino nhs mrn passport licence "
    "license plate ip ipv mac creditcard ccn aadhaar bsn cpf curp dni nie nif pesel personnummer npi tlf mobil "
    "telefon handy rufnummer portable celular cellulare móvil telefone teléfono telefoon passeport pasaporte "
    "телефон телефона паспорт инн снилс 电话 電話 手机 携帯 身份证 전화 휴대폰 الهاتف هاتف"
)
PRIVATE_PHRASES = (
    "social security", "national id", "national insurance", "tax id", "tax number", "birth number", "credit card",
    "card number", "card no", "card num", "cc num", "cc number", "bank account", "codice fiscale", "medical record",
    "acc no", "acc num", "acc number",
)  # fmt: skip
ADDRESSES = word_set(
    "address addr street adresse anschrift strasse rue calle dirección domicilio endereço indirizzo logradouro adres "
    "straat adress ulica адрес улица 地址 住址 住所 주소 العنوان عنوان"
)
LOGINS = word_set(
    "email mail username login handle password passwd twitter instagram linkedin benutzername courriel correo "
    "логин почта 邮箱 用户名 メール 이메일"
)
ANSWERS = word_set("answer reason response")
"""They may be chosen from a list, or written freely."""
TEXTS = word_set(
    "comment comments note notes remark remarks feedback review message text narrative memo complaint description "
    "summary body bio verbatim details specify anmerkung anmerkungen bemerkung bemerkungen beschreibung kommentar "
    "notiz commentaire commentaires remarque comentario comentarios commento "
    "observaciones opmerking комментарий примечание 备注 评论 備考 コメント 메모 ملاحظات"
)
